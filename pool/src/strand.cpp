#include <weft/detail/strand.hpp>

#include <algorithm>
#include <mutex>
#include <utility>

#include "environment.hpp"

namespace weft::detail {

[[gnu::tls_model("initial-exec")]] __thread const region* brisk_region = nullptr;

void pacer::read_clock() noexcept {
  const std::int64_t now = ticks();
  const std::int64_t elapsed = std::max<std::int64_t>(now - read_at_, 1);
  // A short reading over few items says little.
  if (2 * since_reading_ < stride_ && elapsed < aim_) return;
  const std::uint64_t items = std::exchange(since_reading_, 0);
  read_at_ = now;
  const auto estimate = items * static_cast<std::uint64_t>(aim_) / static_cast<std::uint64_t>(elapsed);
  pace_ = std::bit_floor(std::clamp<std::uint64_t>(estimate, 1, longest_stride));
  stride_ = std::min(pace_, 16 * stride_);
}

void split_loop::stop_after(std::uint64_t index) noexcept {
  const std::lock_guard hold(lock_);
  if (!wants(index)) return;
  last_wanted_.store(index, relaxed);
  for (const stolen_strand& each : stolen_) {
    if (each.first_ > index) each.where().cancel();
  }
}

stolen_strand::stolen_strand(split_loop& owner, std::uint64_t first) : strand(owner), first_(first) {
  const std::lock_guard hold(owner.lock_);
  if (!owner.wants(first)) throw_cancelled();
  owner.stolen_.push_back(*this);
}

stolen_strand::~stolen_strand() {
  const std::lock_guard hold(whole().lock_);
  whole().stolen_.erase(list_of<stolen_strand>::s_iterator_to(*this));
}

void report_unreached(const std::exception_ptr& failure) noexcept {
  if (failure != nullptr && !is_cancellation(failure))
    environment::report_failure(report_kind::unreached, *this_thread.current, failure);
}

}  // namespace weft::detail
