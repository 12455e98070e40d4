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

#include <weft/weft.hpp>

using namespace std::chrono_literals;
