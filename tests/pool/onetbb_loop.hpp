#pragma once

#include <functional>

namespace weft::test {

/// `tbb::parallel_for` from 0 up to `count`. ThreadSanitizer cannot see how the packaged oneTBB orders the half of its
/// algorithms that is inline, so this is compiled without sanitizers, and tells it what the loop promises.
void onetbb_loop(int count, const std::function<void(int)>& body);

}  // namespace weft::test
