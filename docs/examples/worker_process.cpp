// Keeps a command running in a process of its own, which contains what no exception can: a segmentation fault, an
// abort, or code that will not stop. Try: worker_process -- sh -c 'sleep 1; kill -SEGV $$'
//
// The command is restarted, with back-off, until it exits with 0. On SIGINT or SIGTERM it is sent SIGTERM, and killed
// if it has not ended within the grace.

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include <boost/process/v2/environment.hpp>
#include <boost/process/v2/process.hpp>

#include <weft/asio.hpp>
#include <weft/weft.hpp>

#include "command_line.hpp"

namespace {

namespace process = boost::process::v2;

/// One attempt: the life of one process, whose bad end becomes an exception.
void run_command(weft::fiber& f, const std::string& program, const std::vector<std::string>& arguments) {
  process::process worker(weft::asio::executor(f), program, arguments);
  const auto wait_for_exit = [&] { worker.async_wait(weft::asio::token(f)); };

  bool ended = false;
  const auto leave_no_orphan = weft::finally([&] {
    if (ended) return;
    std::fputs("the worker did not stop; killing it\n", stderr);
    kill(worker.id(), SIGKILL);
    wait_for_exit();
  });

  if (!weft::until_stop(f, wait_for_exit)) {
    worker.request_exit();
    wait_for_exit();  // Cancelled when the grace runs out.
  }
  ended = true;

  const int status = worker.native_exit_code();
  if (weft::stop_requested() || status == 0) return;
  throw std::runtime_error(WIFSIGNALED(status) ? std::string("the process died: ") + strsignal(WTERMSIG(status))
                                               : "the process exited with " + std::to_string(WEXITSTATUS(status)));
}

std::string find_program(const std::string& name) {
  const std::string path =
      name.find('/') != std::string::npos ? name : process::environment::find_executable(name).string();
  if (access(path.c_str(), X_OK) != 0) throw std::system_error(errno, std::generic_category(), "cannot run " + name);
  return path;
}

}  // namespace

int main(int argc, char** argv) {
  int grace_ms = 2000;
  int max_restarts = 5;
  const command_line syntax{"worker_process [options] -- COMMAND [ARGUMENT...]",
                            {{"grace-ms", &grace_ms, "time between SIGTERM and SIGKILL"},
                             {"max-restarts", &max_restarts, "restarts in a row before giving up", 0}},
                            1,
                            SIZE_MAX};
  const std::vector<std::string> words = syntax.parse(argc, argv);

  return weft::run_main([&](weft::fiber& f) {
    const std::vector<std::string> arguments(words.begin() + 1, words.end());
    weft::supervise_until_done(f, {weft::child("worker", run_command, find_program(words.front()), arguments)
                                       .restart(weft::restart::transient)
                                       .policy(weft::backoff{.max_restarts = max_restarts})
                                       .grace(std::chrono::milliseconds(grace_ms))});
  });
}
