#include "trace_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <system_error>
#include <tuple>

namespace weft::detail {
namespace {

constexpr std::size_t buffer_size = std::size_t{32} << 10U;
constexpr std::chrono::seconds longest_in_memory{1};
constexpr std::string_view closing = "\n]\n";

/// A child process inherits `WEFT_TRACE`, and must not overwrite its parent's file.
int open_alone(const std::string& path) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category());
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return descriptor;
  close(descriptor);
  return open_alone(path + '.' + std::to_string(getpid()));
}

iovec piece(std::string_view text) noexcept { return {const_cast<char*>(text.data()), text.size()}; }

}  // namespace

trace_file::trace_file(const std::string& path, std::string_view first) : descriptor_(open_alone(path)) {
  if (ftruncate(descriptor_, 0) == 0 && extend("[\n") && extend(first)) return;
  const int error = errno;
  close(descriptor_);
  throw std::system_error(error, std::generic_category());
}

bool trace_file::extend(std::string_view text) noexcept {
  const std::array pieces{piece(text), piece(closing)};
  errno = ENOSPC;  // a short write sets none
  if (pwritev(descriptor_, pieces.data(), pieces.size(), end_) != std::ssize(text) + std::ssize(closing)) return false;
  end_ += std::ssize(text);
  return true;
}

void trace_file::empty_into_file(buffer& full) noexcept {
  const std::lock_guard hold(writing_);
  if (!failed_ && !extend(full.text)) {
    failed_ = true;
    std::perror("weft: WEFT_TRACE: the trace ends here, because it cannot be written");
    std::ignore = ftruncate(descriptor_, end_) == 0 && extend({});
  }
  full.text.clear();
}

void trace_file::add(pid_t thread, std::string_view element) {
  {
    buffer& own = buffers_[static_cast<std::size_t>(thread) % buffers_.size()];
    const std::lock_guard hold(own.lock);
    own.text += element;
    if (own.text.size() >= buffer_size) empty_into_file(own);
  }
  // Not `clock::now()`, which is virtual in a simulation.
  if (!flush_is_planned_.load() && !flush_is_planned_.exchange(true))
    watch(clock::time_point(clock::duration(steady_nanoseconds())) + longest_in_memory);
}

// This holds up the watchdog for a write of at most the buffers, which only a traced program pays.
void trace_file::fire() noexcept {
  flush_is_planned_.store(false);
  flush();
}

void trace_file::flush() noexcept {
  for (buffer& each : buffers_) {
    const std::lock_guard hold(each.lock);
    if (!each.text.empty()) empty_into_file(each);
  }
}

}  // namespace weft::detail
