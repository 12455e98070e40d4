#pragma once

// The one header of every test. It hides the differences between Catch2 2 and 3.
// Catch2's macros are not thread-safe: use them in the root task and its scopes' pausing tasks, or after the run.

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <atomic>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <weft/tasks.hpp>

#include "child_process.hpp"
#include "fixture.hpp"
#include "sanitizers.hpp"

// NOLINTBEGIN(google-global-names-in-headers,google-build-using-namespace): only tests include this
using namespace std::chrono_literals;
using weft::fiber;
// NOLINTEND(google-global-names-in-headers,google-build-using-namespace)

namespace weft::test {

/// Matches a string, or the `what()` of `CHECK_THROWS_WITH`, that contains `part`.
inline auto contains(const std::string& part) {
#if __has_include(<catch2/catch_test_macros.hpp>)
  return Catch::Matchers::ContainsSubstring(part);
#else
  return Catch::Matchers::Contains(part);
#endif
}

}  // namespace weft::test

/// A test that runs at `no`, and at `yes` with 1, 2 and 8 threads. Its body is a member of `fixture`.
#define BEHAVIOUR(name) TEST_CASE_METHOD(::weft::test::every_setting, name)
/// The same, only at `yes` with 2 and 8 threads.
#define PARALLEL_BEHAVIOUR(name) TEST_CASE_METHOD(::weft::test::parallel_settings, name)
