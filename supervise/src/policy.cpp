#include <weft/policy.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include <weft/retry.hpp>

#include "loop.hpp"
#include "reporting.hpp"
#include "simulator.hpp"

namespace weft {
namespace {

/// From 0 up to 1. Outside a simulation it differs between processes, so that a fleet does not retry in step either.
double random_share() {
  const detail::loop* const here = detail::loop::of_this_thread();
  if (here != nullptr && here->simulation() != nullptr) return std::ldexp(here->simulation()->random(), -32);
  thread_local std::minstd_rand engine(std::random_device{}());
  return std::uniform_real_distribution<>()(engine);
}

}  // namespace

escalated::escalated(std::string child, const crashed& last, const std::string& why)
    : std::runtime_error("weft: gave up on \"" + child + "\" because " + why + ": " + last.message()),
      child_(std::move(child)),
      last_(last) {}

void backoff::validate() const {
  std::ignore = initial.not_negative("backoff::initial");
  std::ignore = ceiling.not_negative("backoff::ceiling");
  if (std::isnan(jitter) || jitter < 0 || jitter > 1)
    detail::refuse("backoff::jitter", "it is " + std::to_string(jitter) + ", but must be from 0 to 1.");
  std::ignore = max_restarts.at_least(0, "backoff::max_restarts");
  std::ignore = max_elapsed.not_negative("backoff::max_elapsed");
}

next backoff::operator()(const failures& history) const {
  validate();
  if (history.consecutive > max_restarts || history.since_first >= max_elapsed) return next::escalate();
  const int doublings = std::max(history.consecutive, 1) - (first_at_once ? 2 : 1);
  if (doublings < 0) return next::immediate();
  // A long double holds every count of nanoseconds exactly, and grows to infinity rather than wrapping.
  using exact = std::chrono::duration<long double, std::nano>;
  const exact full = std::min<exact>(exact(std::ldexp(exact(initial.value()).count(), doublings)), ceiling.value());
  return next::delay(full * (1 - (jitter * random_share())));
}

namespace detail {

void restart_cycle::note_end(clock::duration uptime, const failure& end) noexcept {
  // However long a subtree took to give up, it was not well.
  if (uptime >= healthy_after_ && exception_cast<escalated>(end.cause()) == nullptr) consecutive_ = 0;
}

next restart_cycle::charge(const crashed& last, clock::duration uptime, clock::time_point now) {
  failure own;
  const next answer = charge(last, uptime, now, own);
  report_own(own);
  return answer;
}

next restart_cycle::charge(const crashed& last, clock::duration uptime, clock::time_point now, failure& own) {
  if (consecutive_ == 0) first_ = now;
  if (consecutive_ != std::numeric_limits<int>::max()) ++consecutive_;
  const failures history{.last_uptime = uptime, .consecutive = consecutive_, .since_first = now - first_, .last = last};
  try {
    const sync_code no_pausing;
    return policy_ ? policy_(history) : backoff{}(history);
  } catch (...) {
    own.emplace(std::current_exception(), last.task(), last.site());
    return next::escalate();
  }
}

void restart_cycle::report_own(const failure& own) noexcept {
  if (own) report_crash(report_kind::failure, own->task(), *own, "its restart policy threw this, and so has given up");
}

void restart_cycle::announce(const std::string& subject, const crashed& last) noexcept {
  environment::current().restarts.fetch_add(1, relaxed);
  report_crash(report_kind::restart, subject, last);
}

void run_with_retries(fiber& f, restart_policy policy, function_ref<void()> body, std::source_location site) {
  checkpoint(f, "retry", site);
  restart_cycle cycle(std::move(policy), unlimited);
  for (;;) {
    const clock::time_point began = clock::now();
    next answer = next::escalate();
    try {
      return body();
    } catch (const cancelled&) {
      throw;
    } catch (...) {
      const crashed last = crash_here(std::current_exception(), site);
      const clock::time_point now = clock::now();
      answer = cycle.charge(last, now - began, now);
      if (answer.is_escalate()) throw;
      restart_cycle::announce(last.task(), last);
    }
    sleep_for(f, answer.delay(), site);
  }
}

}  // namespace detail
}  // namespace weft
