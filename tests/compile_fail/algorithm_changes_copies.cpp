// expect: these items cannot be changed
#include <ranges>
#include <span>

#include <weft/parallel_for_each.hpp>

void scale(std::vector<std::vector<int>>& rows) {
  auto cells = rows | std::views::transform([](auto& row) { return std::span(row); }) | std::views::join;
  weft::parallel_for_each(cells, [](int& cell) { cell *= 10; });
}
