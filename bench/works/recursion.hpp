// Fork-join programs, written once for every C++ library. A Library supplies
//
//   enter(fn)   calls fn where it may fork, and returns its result
//   join(a, b)  calls both, perhaps in parallel, and returns both results
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "harness/harness.hpp"
#include "works/sorting.hpp"

namespace bench {

/// The Library that forks nothing. It also gives the answers against which the others are checked.
struct no_forks {
  static auto enter(auto fn) { return fn(); }
  static auto join(auto a, auto b) {
    asm volatile("");  // or g++ finds fib pure, and merges most of its calls
    return std::pair{a(), b()};
  }
};

struct tree_node {
  const tree_node* left;
  const tree_node* right;
  std::int64_t value;
};

/// Appends a full tree of the given depth, parents first, each holding its index. `nodes` must have room for it.
inline const tree_node* grow_tree(std::vector<tree_node>& nodes, std::int64_t depth) {
  if (depth == 0) return nullptr;
  tree_node& node = nodes.emplace_back(tree_node{nullptr, nullptr, std::ssize(nodes)});
  node.left = grow_tree(nodes, depth - 1);
  node.right = grow_tree(nodes, depth - 1);
  return &node;
}

/// Queens in the first rows of a square board.
struct board {
  int order;
  int filled = 0;
  std::array<std::int8_t, 16> columns{};

  [[nodiscard]] bool allows(int column) const {
    int distance = filled;
    return std::none_of(columns.begin(), columns.begin() + filled, [&](int other) {
      const int rows_apart = distance--;
      return other == column || std::abs(other - column) == rows_apart;
    });
  }

  [[nodiscard]] board with(int column) const {
    board next = *this;
    next.columns.at(next.filled++) = static_cast<std::int8_t>(column);
    return next;
  }
};

/// The columns in which the next queen may stand.
struct moves {
  std::array<int, 16> columns{};
  int count = 0;

  /// Out of line, so that every library runs the same instructions.
  [[gnu::noinline]] explicit moves(const board& position) {
    for (int column = 0; column < position.order; ++column) {
      if (position.allows(column)) columns.at(count++) = column;
    }
  }
};

/// A square part of a matrix whose rows are `stride` apart.
struct block {
  double* corner;
  std::int64_t stride;

  [[nodiscard]] double& at(std::int64_t row, std::int64_t column) const { return corner[(row * stride) + column]; }
  [[nodiscard]] block from(std::int64_t row, std::int64_t column) const { return {&at(row, column), stride}; }
};

/// c += a * b. Out of line, so that every library runs the same instructions.
[[gnu::noinline]] inline void multiply_serially(block a, block b, block c, std::int64_t order) {
  for (std::int64_t i = 0; i < order; ++i) {
    for (std::int64_t k = 0; k < order; ++k) {
      const double factor = a.at(i, k);
      for (std::int64_t j = 0; j < order; ++j) c.at(i, j) += factor * b.at(k, j);
    }
  }
}

template <class Library>
struct recursion {
  template <class A, class B>
  [[gnu::always_inline]] static auto add(A a, B b) {
    const auto [left, right] = Library::join(a, b);
    return left + right;
  }

  /// Adds term(first) to term(last - 1), with a fork for each.
  template <class Term>
  static std::int64_t add_each(std::int64_t first, std::int64_t last, const Term& term) {
    if (last - first == 1) return term(first);
    const std::int64_t middle = first + ((last - first) / 2);
    return add([=, &term] { return add_each(first, middle, term); },
               [=, &term] { return add_each(middle, last, term); });
  }

  static std::int64_t fib(std::int64_t n) {
    if (n < 2) return n;
    return add([n] { return fib(n - 1); }, [n] { return fib(n - 2); });
  }

  static std::int64_t tree_sum(const tree_node* node) {
    if (node == nullptr) return 0;
    return node->value + add([node] { return tree_sum(node->left); }, [node] { return tree_sum(node->right); });
  }

  static std::int64_t queens(const board& position) {
    if (position.filled == position.order) return 1;
    const moves open(position);
    if (open.count == 0) return 0;
    return add_each(0, open.count, [&](std::int64_t i) { return queens(position.with(open.columns.at(i))); });
  }

  static std::int64_t long_leaf(std::int64_t depth) {
    using namespace std::chrono_literals;
    if (depth == 0) return spin_for(200ms);
    return add([depth] { return long_leaf(depth - 1); }, [] { return spin_for(10ms); });
  }

  static std::int64_t two_branches(std::int64_t microseconds) {
    const auto branch = [microseconds] { return spin_for(std::chrono::microseconds(microseconds)); };
    return add(branch, branch);
  }

  static std::int64_t skynet(std::int64_t first, std::int64_t count) {
    if (count < 10) return first;
    return add_each(0, 10, [=](std::int64_t i) { return skynet(first + (i * count / 10), count / 10); });
  }

  /// Counts a binomial tree whose nodes have 0.99 children on average, so that subtrees differ wildly in size.
  static std::int64_t unbalanced(std::uint64_t node) {
    if (node % 10'000 >= 2'475) return 1;
    return 1 + add_each(0, 4, [node](std::int64_t i) { return unbalanced(scramble(node + i)); });
  }

  static std::int64_t forest(std::int64_t roots) {
    return add_each(0, roots, [](std::int64_t i) { return unbalanced(scramble(i)); });
  }

  /// The area under x^3 + x by adaptive trapezoids.
  static double integrate(double from, double to) {
    const auto trapezoid = [](double a, double b) { return (b - a) * ((a * a * a) + a + (b * b * b) + b) / 2; };
    const double middle = (from + to) / 2;
    const double finer = trapezoid(from, middle) + trapezoid(middle, to);
    if (std::abs(finer - trapezoid(from, to)) < 1e-9) return finer;
    return add([=] { return integrate(from, middle); }, [=] { return integrate(middle, to); });
  }

  /// c += a * b, for an order that is a power of two. Returns the number of multiplications.
  static std::int64_t multiply(block a, block b, block c, std::int64_t order) {
    if (order <= 32) {
      multiply_serially(a, b, c, order);
      return order * order * order;
    }
    const std::int64_t half = order / 2;
    return add_each(0, 4, [&](std::int64_t quarter) {
      const std::int64_t row = quarter / 2 * half;
      const std::int64_t column = quarter % 2 * half;
      const std::int64_t first = multiply(a.from(row, 0), b.from(0, column), c.from(row, column), half);
      return first + multiply(a.from(row, half), b.from(half, column), c.from(row, column), half);
    });
  }

  /// Returns the number of keys put in place.
  static std::size_t quicksort(std::span<std::uint64_t> keys) {
    if (keys.size() <= 32) {
      std::ranges::sort(keys);
      return keys.size();
    }
    const auto split =
        std::partition(keys.begin(), keys.end() - 1, [pivot = keys.back()](auto k) { return k < pivot; });
    std::iter_swap(split, keys.end() - 1);
    return 1 +
           add([=] { return quicksort({keys.begin(), split}); }, [=] { return quicksort({split + 1, keys.end()}); });
  }
};

template <class Library>
struct recursion_works {
  using forked = recursion<Library>;
  using serial = recursion<no_forks>;

  template <class Result, class Program>
  static void expect(state& timer, Result expected, Program program) {
    repeat_expecting(timer, expected, [&] { return Library::enter(program); });
  }

  static void fib(state& timer) {
    const double golden = (1 + std::sqrt(5.0)) / 2;
    expect(timer, std::llround(std::pow(golden, size()) / std::sqrt(5.0)), [] { return forked::fib(size()); });
  }

  static void tree_sum(state& timer) {
    static std::vector<tree_node> nodes;
    if (nodes.empty()) {
      nodes.reserve(std::size_t{1} << size());
      grow_tree(nodes, size());
    }
    expect(timer, sum_below(std::ssize(nodes)), [] { return forked::tree_sum(nodes.data()); });
  }

  static void queens(state& timer) {
    constexpr std::array solutions{1, 1, 0, 0, 2, 10, 4, 40, 92, 352, 724, 2'680, 14'200, 73'712, 365'596};
    expect(timer, solutions.at(size()), [] { return forked::queens({.order = static_cast<int>(size())}); });
  }

  static void multiply(state& timer) {
    const std::int64_t order = size();
    std::vector<double> a(order * order, 2);
    std::vector<double> b(order * order, 3);
    std::vector<double> c(order * order, 0);
    expect(timer, order * order * order,
           [&] { return forked::multiply({a.data(), order}, {b.data(), order}, {c.data(), order}, order); });
    check(std::ranges::count(c, static_cast<double>(6 * order * timer.iterations())) == std::ssize(c));
  }

  static void quicksort(state& timer) {
    time_sort(timer, random_key,
              [](auto& keys) { check(Library::enter([&] { return forked::quicksort(keys); }) == keys.size()); });
  }

  /// Two branches, begun when every idle thread has had time to stop spinning and sleep.
  static void burst(state& timer) {
    sample(timer, [] {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      const steady::time_point start = steady::now();
      check(Library::enter([] { return forked::two_branches(size()); }) == 2);
      return nanoseconds_since(start);
    });
  }

  static work_table table() {
    const auto area = [](auto programs) { return programs.integrate(0, static_cast<double>(size())); };
    return {
        {"fib", fib},
        {"tree_sum", tree_sum},
        {"queens", queens},
        {"multiply", multiply},
        {"quicksort", quicksort},
        {"burst", burst},
        {"long_leaf", [](state& t) { expect(t, size() + 1, [] { return forked::long_leaf(size()); }); }},
        {"two_branches", [](state& t) { expect(t, 2, [] { return forked::two_branches(size()); }); }},
        {"skynet", [](state& t) { expect(t, sum_below(size()), [] { return forked::skynet(0, size()); }); }},
        {"unbalanced", [](state& t) { expect(t, serial::forest(size()), [] { return forked::forest(size()); }); }},
        {"integrate", [area](state& t) { expect(t, area(serial{}), [area] { return area(forked{}); }); }},
    };
  }
};

}  // namespace bench
