#pragma once

#include <concepts>
#include <cstddef>
#include <source_location>
#include <utility>

#include <weft/detail/call.hpp>
#include <weft/fiber.hpp>

namespace weft {

/// How many `blocking` calls of one runtime run at once. Further ones wait in line.
inline constexpr std::size_t max_blocking_threads = 256;

namespace detail {
void run_on_pool(fiber& f, function_ref<void()> call, std::source_location site);
void run_on_blocking_thread(fiber& f, function_ref<void()> call, std::source_location site);
}  // namespace detail

/// Pauses while the pool runs `work`, which is sync code with a thread-sized stack, and returns its result or throws
/// its exception. It returns only once `work` has ended, so `work` may borrow. At `parallelism::no` it runs inline.
/// It is a cancellation point, and cancellation reaches `work`.
template <std::invocable Work>
decltype(auto) compute(fiber& f, Work&& work, std::source_location site = std::source_location::current()) {
  return detail::call_through([&](auto&& call) { detail::run_on_pool(f, call, site); }, std::forward<Work>(work));
}

/// Like `compute`, but for a call that blocks: it runs on a helper thread outside the pool, at both settings.
/// Cancellation cannot interrupt a system call; it waits for `call`, unless that has not begun.
/// Throws `std::system_error` if no helper thread exists and none can be created.
template <std::invocable Call>
decltype(auto) blocking(fiber& f, Call&& call, std::source_location site = std::source_location::current()) {
  return detail::call_through([&](auto&& erased) { detail::run_on_blocking_thread(f, erased, site); },
                              std::forward<Call>(call));
}

}  // namespace weft
