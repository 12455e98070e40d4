#include <weft/detail/strand.hpp>

#include <mutex>
#include <utility>

namespace weft::detail {

void pacer::read_clock() noexcept {
  constexpr std::uint64_t longest_stride = 1 << 16;
  const std::int64_t now = ticks();
  const std::int64_t elapsed = now - std::exchange(read_at_, now);
  const std::uint64_t items = std::exchange(since_reading_, 0);
  if (elapsed > 4 * aim_) {
    stride_ = std::bit_floor((items / static_cast<std::uint64_t>(elapsed / aim_)) | 1);
  } else if (elapsed < aim_ && items >= stride_) {
    stride_ = std::min(stride_ * (elapsed < aim_ / 8 ? 16 : 2), longest_stride);
  }
}

void loop::stop_after(std::uint64_t index) noexcept {
  const std::lock_guard hold(lock_);
  if (!wants(index)) return;
  last_wanted_.store(index, relaxed);
  for (const stolen_strand& each : stolen_) {
    if (each.first_ > index) each.where().cancel();
  }
}

stolen_strand::stolen_strand(loop& owner, std::uint64_t first) : strand(owner), first_(first) {
  const std::lock_guard hold(owner.lock_);
  if (!owner.wants(first)) throw_cancelled();
  owner.stolen_.push_back(*this);
}

stolen_strand::~stolen_strand() {
  const std::lock_guard hold(whole().lock_);
  whole().stolen_.erase(list_of<stolen_strand>::s_iterator_to(*this));
}

}  // namespace weft::detail
