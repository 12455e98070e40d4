// expect: cannot take a view
#include <span>

#include <weft/work_group.hpp>

void use(std::span<int> values);

void start(const weft::work_group& group, std::span<int> values) { group.spawn_once(use, values); }
