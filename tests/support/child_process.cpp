#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <system_error>

#include "test.hpp"

namespace weft::test {
namespace {

std::map<std::string, int (*)()>& programs() {
  static std::map<std::string, int (*)()> registered;
  return registered;
}

std::vector<char*> null_terminated(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& each : texts) pointers.push_back(const_cast<char*>(each.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string contents(int file) {
  std::ostringstream text;
  text << std::ifstream("/proc/self/fd/" + std::to_string(file)).rdbuf();
  return text.str();
}

}  // namespace

child_program::child_program(const char* name, int (*main)()) : name_(name) { programs().emplace(name, main); }

int child_program::run(const std::string& name) { return programs().at(name)(); }

child_process::child_process(const child_program& program, const std::vector<std::string>& variables)
    : child_process({std::filesystem::read_symlink("/proc/self/exe"), std::string(child_flag), program.name()},
                    variables) {}

child_process::child_process(const std::vector<std::string>& command, const std::vector<std::string>& variables)
    : output_(memfd_create("output", MFD_CLOEXEC)), errors_(memfd_create("errors", MFD_CLOEXEC)) {
  // Threads that write at once would otherwise overwrite each other.
  for (const int file : {output_, errors_}) fcntl(file, F_SETFL, O_APPEND);
  std::vector<std::string> environment = variables;
  for (char** each = environ; *each != nullptr; ++each) {
    if (!std::string_view(*each).starts_with("WEFT_")) environment.emplace_back(*each);
  }
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, output_, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, errors_, STDERR_FILENO);
  const int error = posix_spawnp(&pid_, command.front().c_str(), &files, nullptr, null_terminated(command).data(),
                                 null_terminated(environment).data());
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), command.front());
}

child_process::~child_process() {
  if (pid_ != 0) {
    signal(SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  close(output_);
  close(errors_);
}

void child_process::signal(int number) const {
  if (pid_ != 0) kill(pid_, number);
}

void child_process::await_output(std::string_view text) const {
  block_until([&] { return output().find(text) != std::string::npos; });
}

int child_process::wait() {
  int status = 0;
  block_until([&] { return waitpid(pid_, &status, WNOHANG) != 0; });
  pid_ = 0;
  return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

std::string child_process::output() const { return contents(output_); }

std::string child_process::errors() const { return contents(errors_); }

}  // namespace weft::test
