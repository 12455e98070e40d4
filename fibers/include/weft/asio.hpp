#pragma once

// Boost.Asio from pausing tasks. It is the only header that needs Asio, and <weft/weft.hpp> does not include it.

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <source_location>
#include <tuple>
#include <type_traits>
#include <utility>

#include <boost/asio/async_result.hpp>
#include <boost/asio/buffer.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include <weft/detail/asio_operation.hpp>
#include <weft/fiber.hpp>

namespace weft::asio {

/// The executor for I/O objects, which the thread of `f` serves between its tasks. An object made with it may be
/// handed to any task of the runtime, and must be destroyed before the runtime is.
/// Throws `usage_error` in a simulation.
[[nodiscard]] inline boost::asio::io_context::executor_type executor(
    fiber& f, std::source_location site = std::source_location::current()) {
  return detail::asio_poller::of(f, site).executor();
}

/// The completion token that `token` returns.
struct fiber_token {
  fiber* task;
  std::source_location site;
};

/// A completion token that pauses the task until the operation ends. The operation then returns its results, several
/// as a tuple, and throws a leading error code as `boost::system::system_error`.
///
/// It is a cancellation point, and cancellation reaches the operation: it throws `cancelled` only if it was aborted.
/// A composed operation such as `async_read` may by then have transferred some of its bytes.
[[nodiscard]] inline fiber_token token(fiber& f, std::source_location site = std::source_location::current()) {
  return {&f, site};
}

}  // namespace weft::asio

template <class... Args>
class boost::asio::async_result<weft::asio::fiber_token, void(Args...)> {
  using operation = weft::detail::asio_operation<std::decay_t<Args>...>;

 public:
  using return_type = decltype(std::declval<operation&>().finish());

  template <class Initiation, class... InitiationArgs>
  static return_type initiate(Initiation&& initiation, weft::asio::fiber_token token, InitiationArgs&&... args) {
    weft::checkpoint(*token.task, "an Asio operation", token.site);
    operation pending(*token.task, token.site);
    std::forward<Initiation>(initiation)(pending.handler(), std::forward<InitiationArgs>(args)...);
    return pending.finish();
  }
};

namespace weft::detail {

[[noreturn]] inline void throw_errno(const char* what) {
  throw boost::system::system_error(errno, boost::system::system_category(), what);
}

inline void wait_for_descriptor(fiber& f, int descriptor, short events, const char* what, std::source_location site) {
  const auto checked = [&](int result) {
    if (result < 0) throw_errno(what);
    return result;
  };
  checkpoint(f, what, site);
  const auto executor = asio::executor(f, site);
  if (pollfd probe{descriptor, events, 0}; ::poll(&probe, 1, 0) > 0 && (probe.revents & POLLNVAL) == 0) return;
  // The wrong end of a pipe would never be ready.
  if ((checked(::fcntl(descriptor, F_GETFL)) & O_ACCMODE) == (events == POLLIN ? O_WRONLY : O_RDONLY))
    throw boost::system::system_error(EBADF, boost::system::system_category(), what);
  // Asio would make the descriptor non-blocking for everyone who shares it, and allows one watcher for each.
  // So it watches an epoll instance that holds the descriptor.
  boost::asio::posix::stream_descriptor watcher(executor, checked(::epoll_create1(EPOLL_CLOEXEC)));
  epoll_event wanted{.events = events == POLLIN ? EPOLLIN : EPOLLOUT, .data = {}};
  checked(::epoll_ctl(watcher.native_handle(), EPOLL_CTL_ADD, descriptor, &wanted));
  watcher.async_wait(boost::asio::posix::descriptor_base::wait_read, asio::token(f, site));
}

/// Returns the count of `transfer`, a read or write, which is called once the descriptor is ready.
template <class Transfer>
std::size_t when_ready(fiber& f, int descriptor, short events, const char* what, std::source_location site,
                       Transfer transfer) {
  for (;;) {
    wait_for_descriptor(f, descriptor, events, what, site);
    if (const ssize_t count = transfer(); count >= 0) return static_cast<std::size_t>(count);
    if (errno != EINTR && errno != EAGAIN) throw_errno(what);
  }
}

}  // namespace weft::detail

namespace weft::asio {

/// Pauses until reading `descriptor` would not block: it has data, has ended or has failed. A regular file always is
/// ready. The descriptor's flags are left alone. A bad one throws `boost::system::system_error`.
/// It is a cancellation point.
inline void wait_readable(fiber& f, int descriptor, std::source_location site = std::source_location::current()) {
  detail::wait_for_descriptor(f, descriptor, POLLIN, "weft::asio::wait_readable", site);
}

/// The same for writing. A blocking pipe then has room for `PIPE_BUF` bytes.
inline void wait_writable(fiber& f, int descriptor, std::source_location site = std::source_location::current()) {
  detail::wait_for_descriptor(f, descriptor, POLLOUT, "weft::asio::wait_writable", site);
}

/// Pauses until `descriptor` is readable and reads what it has. Returns the number of bytes, which is zero at the end.
/// A failure throws `boost::system::system_error`. If it throws `cancelled`, nothing was read.
[[nodiscard]] inline std::size_t read_some(fiber& f, int descriptor, boost::asio::mutable_buffer into,
                                           std::source_location site = std::source_location::current()) {
  return detail::when_ready(f, descriptor, POLLIN, "weft::asio::read_some", site,
                            [&] { return ::read(descriptor, into.data(), into.size()); });
}

/// Writes all of `data`, pausing whenever `descriptor` is full, even if it is a blocking one.
/// It throws as `read_some` does, perhaps after writing a part.
inline void write_all(fiber& f, int descriptor, boost::asio::const_buffer data,
                      std::source_location site = std::source_location::current()) {
  // A pipe that is writable is sure to take only this much without blocking.
  const std::size_t most = ::lseek(descriptor, 0, SEEK_CUR) >= 0 ? data.size() : PIPE_BUF;
  do {
    data += detail::when_ready(f, descriptor, POLLOUT, "weft::asio::write_all", site,
                               [&] { return ::write(descriptor, data.data(), std::min(data.size(), most)); });
  } while (data.size() != 0);
}

}  // namespace weft::asio
