// OpenMP: work-sharing loops, and tasks for recursion.
#include "works/loops.hpp"
#include "works/recursion.hpp"

namespace bench {
namespace {

struct openmp {
  template <class Fn>
  static auto enter(Fn fn) {
    decltype(fn()) result{};
#pragma omp parallel num_threads(threads()) default(none) shared(result, fn)
#pragma omp single
    result = fn();
    return result;
  }

  template <class A, class B>
  static auto join(A a, B b) {
    decltype(b()) second{};
#pragma omp task default(none) shared(second, b)
    second = b();
    const auto first = a();
#pragma omp taskwait
    return std::pair{first, second};
  }
};

template <class Body>
void even_loop(std::int64_t count, Body body) {
#pragma omp parallel for num_threads(threads()) schedule(static) default(none) firstprivate(count, body)
  for (std::int64_t i = 0; i < count; ++i) body(i);
}

template <class Body>
void uneven_loop(std::int64_t count, Body body) {
#pragma omp parallel for num_threads(threads()) schedule(dynamic, 16) default(none) firstprivate(count, body)
  for (std::int64_t i = 0; i < count; ++i) body(i);
}

template <class Body>
void spawn_each(std::int64_t count, Body body) {
#pragma omp parallel num_threads(threads()) default(none) firstprivate(count, body)
#pragma omp single
  for (std::int64_t i = 0; i < count; ++i) {
#pragma omp task default(none) firstprivate(i, body)
    body(i);
  }
}

std::int64_t sum(const numbers& values) {
  std::int64_t total = 0;
#pragma omp parallel for num_threads(threads()) reduction(+ : total) default(none) shared(values)
  for (const std::int64_t value : values) total += value;
  return total;
}

}  // namespace

std::vector<work_table> program_works() {
  return {
      recursion_works<openmp>::table(),
      loop_works([](std::int64_t count, auto body) { even_loop(count, body); }),
      uneven_loop_works([](std::int64_t count, auto body) { uneven_loop(count, body); }),
      task_works([](std::int64_t count, auto body) { spawn_each(count, body); }),
      reduce_works(sum),
  };
}

}  // namespace bench
