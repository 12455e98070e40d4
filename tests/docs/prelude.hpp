#pragma once

// What every fragment of the manual may use without showing an #include.

#include <array>
#include <chrono>
#include <cstdio>
#include <future>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <weft/algorithms.hpp>
#include <weft/tasks.hpp>

using namespace std::chrono_literals;  // NOLINT(google-global-names-in-headers): the manual writes 5s
