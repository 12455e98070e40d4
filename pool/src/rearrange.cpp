#include <weft/detail/rearrange.hpp>

namespace weft::detail {

std::vector<run_swap> plan_swaps(const std::vector<std::ptrdiff_t>& lefts, std::ptrdiff_t chunk, std::ptrdiff_t count,
                                 std::ptrdiff_t boundary) {
  const auto chunk_end = [&](std::ptrdiff_t at) { return ((at / chunk) + 1) * chunk; };
  const auto lefts_end = [&](std::ptrdiff_t at) {
    return chunk_end(at) - chunk + lefts[static_cast<std::size_t>(at / chunk)];
  };
  std::vector<run_swap> swaps;
  for (std::ptrdiff_t left = 0, right = boundary; left < boundary && right < count;) {
    if (left < lefts_end(left)) {
      left = lefts_end(left);
    } else if (right >= lefts_end(right)) {
      right = chunk_end(right);
    } else {
      const std::ptrdiff_t length = std::min(std::min(chunk_end(left), boundary) - left, lefts_end(right) - right);
      swaps.push_back({left, right, length});
      left += length;
      right += length;
    }
  }
  return swaps;
}

}  // namespace weft::detail
