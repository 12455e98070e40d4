#include <weft/parallel_find.hpp>

#include <mutex>
#include <utility>

namespace weft::detail {

void search::end_at(std::uint64_t index, std::exception_ptr thrown) noexcept {
  whole_.stop_after(index);
  {
    const std::lock_guard hold(lock_);
    if (thrown != nullptr && is_cancellation(thrown)) {
      cancelled_at_ = std::min(cancelled_at_, index);
      return;
    }
    if (index < ended_at_) {
      ended_at_ = index;
      std::swap(failure_, thrown);
    }
  }
  report_unreached(thrown);
}

std::uint64_t search::conclude(function_ref<void()> run) {
  bool cut_short = false;
  try {
    run();
  } catch (const cancelled&) {
    // Unless it came from outside, it is from strands that `end_at` stopped.
    cut_short = cancel_requested();
  }
  if (failure_ != nullptr) std::rethrow_exception(failure_);
  if (cut_short || cancelled_at_ < ended_at_) throw_cancelled();
  return ended_at_;
}

}  // namespace weft::detail
