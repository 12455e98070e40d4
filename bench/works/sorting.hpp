// Sorting, on the same keys for every C++ library.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "harness/harness.hpp"

namespace bench {

inline std::uint64_t random_key(std::uint64_t index) { return scramble(index); }
inline std::uint64_t repeated_key(std::uint64_t index) { return scramble(index) % 16; }
inline std::uint64_t nearly_sorted_key(std::uint64_t index) { return index - (scramble(index) % 100 == 0 ? 999 : 0); }
inline std::string text_key(std::uint64_t index) { return std::to_string(scramble(index)); }

/// Times `sort` on SIZE keys. Each round has new ones, or the branch predictor would learn a small input by heart.
template <class Key, class Sort>
void time_sort(state& timer, Key (*make_key)(std::uint64_t), Sort sort) {
  std::vector<Key> keys(size());
  const auto fingerprint = [&keys] {
    return std::transform_reduce(keys.begin(), keys.end(), std::size_t{0}, std::plus{}, std::hash<Key>{});
  };
  std::uint64_t made = 1'000;
  repeat(timer, 1, [&] {
    timer.PauseTiming();
    for (Key& key : keys) key = make_key(made++);
    const std::size_t before = fingerprint();
    timer.ResumeTiming();
    sort(keys);
    timer.PauseTiming();
    check(std::ranges::is_sorted(keys) && fingerprint() == before);
    timer.ResumeTiming();
  });
}

/// The works of a library whose `sort` takes a vector.
template <class Sort>
work_table sort_works(Sort sort) {
  return {
      {"sort", [sort](state& timer) { time_sort(timer, random_key, sort); }},
      {"sort_repeated", [sort](state& timer) { time_sort(timer, repeated_key, sort); }},
      {"sort_nearly_sorted", [sort](state& timer) { time_sort(timer, nearly_sorted_key, sort); }},
      {"sort_text", [sort](state& timer) { time_sort(timer, text_key, sort); }},
  };
}

template <class Sort>
work_table stable_sort_works(Sort sort) {
  return {{"stable_sort", [sort](state& timer) { time_sort(timer, random_key, sort); }}};
}

}  // namespace bench
