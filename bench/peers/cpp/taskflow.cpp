// Taskflow 4: task groups for recursion, and its algorithms. The caller sleeps while THREADS workers run.
#include <taskflow/taskflow.hpp>

#include <taskflow/algorithm/find.hpp>
#include <taskflow/algorithm/for_each.hpp>
#include <taskflow/algorithm/reduce.hpp>
#include <taskflow/algorithm/sort.hpp>

#include "works/loops.hpp"
#include "works/recursion.hpp"

namespace bench {
namespace {

tf::Executor& executor() {
  static tf::Executor workers(threads());
  return workers;
}

struct taskflow {
  static auto enter(auto fn) { return executor().async(fn).get(); }

  static auto join(auto a, auto b) {
    decltype(b()) second{};
    tf::TaskGroup group = executor().task_group();
    group.silent_async([&] { second = b(); });
    const auto first = a();
    group.corun();
    return std::pair{first, second};
  }
};

void run_graph(auto build) {
  tf::Taskflow graph;
  build(graph);
  executor().run(graph).get();
}

constexpr auto loop = [](std::int64_t count, auto body) {
  run_graph([&](tf::Taskflow& graph) { graph.for_each_index(std::int64_t{0}, count, std::int64_t{1}, body); });
};

constexpr auto spawn_each = [](std::int64_t count, auto body) {
  taskflow::enter([&] {
    tf::TaskGroup group = executor().task_group();
    for (std::int64_t i = 0; i < count; ++i) group.silent_async([body, i] { body(i); });
    group.corun();
  });
};

constexpr auto for_each = [](numbers& values, auto fn) {
  run_graph([&](tf::Taskflow& graph) { graph.for_each(values.begin(), values.end(), fn); });
};

constexpr auto find = [](const numbers& values, auto predicate) {
  numbers::const_iterator found;
  run_graph([&](tf::Taskflow& graph) { graph.find_if(values.begin(), values.end(), found, predicate); });
  return found;
};

std::int64_t sum(const numbers& values) {
  std::int64_t total = 0;
  run_graph([&](tf::Taskflow& graph) { graph.reduce(values.begin(), values.end(), total, std::plus{}); });
  return total;
}

}  // namespace

std::vector<work_table> program_works() {
  return {
      recursion_works<taskflow>::table(),
      uneven_loop_works(loop),
      task_works(spawn_each),
      for_each_works(for_each),
      find_works(find),
      reduce_works(sum),
      sort_works([](auto& keys) { run_graph([&](tf::Taskflow& graph) { graph.sort(keys.begin(), keys.end()); }); }),
  };
}

}  // namespace bench
