// expect: its items cannot be copied
#include <ranges>
#include <span>

#include <weft/parallel_for_each.hpp>

void visit(std::vector<std::vector<std::unique_ptr<int>>>& rows) {
  auto cells = rows | std::views::transform([](auto& row) { return std::span(row); }) | std::views::join;
  weft::parallel_for_each(cells, [](const std::unique_ptr<int>&) {});
}
