#include <array>
#include <cstddef>
#include <cstdint>

#include <weft/detail/sort_steps.hpp>

namespace weft::detail {
namespace {

struct network {
  std::array<network_step, 191> steps{};  // what the largest needs
  std::size_t size = 0;
};

/// Batcher's merge exchange. The steps of one pass are independent, so the processor overlaps them.
constexpr network network_for(unsigned count) {
  network made;
  const auto pass = [&](unsigned distance, unsigned bit, unsigned wanted) {
    for (unsigned i = 0; i + distance < count; ++i) {
      if ((i & bit) == wanted)
        made.steps.at(made.size++) = {static_cast<std::uint8_t>(i), static_cast<std::uint8_t>(i + distance)};
    }
  };
  constexpr unsigned top_bit = largest_network / 2;
  for (unsigned bit = top_bit; bit != 0; bit /= 2) {
    pass(bit, bit, 0);
    for (unsigned span = top_bit; span != bit; span /= 2) pass(span - bit, bit, bit);
  }
  return made;
}

constexpr auto networks = [] {
  std::array<network, largest_network + 1> all;
  for (unsigned count = 0; count != all.size(); ++count) all.at(count) = network_for(count);
  return all;
}();

}  // namespace

std::span<const network_step> sorting_network(std::ptrdiff_t count) noexcept {
  const network& found = networks[static_cast<std::size_t>(count)];
  return {found.steps.data(), found.size};
}

}  // namespace weft::detail
