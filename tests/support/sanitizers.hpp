#pragma once

// Which sanitizer the tests were compiled with, for those that must scale down or skip under one.

#if defined(__has_feature)
#define WEFT_TEST_HAS_FEATURE(name) __has_feature(name)
#else
#define WEFT_TEST_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__) || WEFT_TEST_HAS_FEATURE(thread_sanitizer) || \
    WEFT_TEST_HAS_FEATURE(address_sanitizer)
#define WEFT_TEST_SANITIZED 1
#else
#define WEFT_TEST_SANITIZED 0
#endif

namespace weft::test {

/// A sanitizer reserves terabytes of address space, keeps freed memory, handles faults itself and is several times
/// slower. ThreadSanitizer also needs about a megabyte for each live pausing task, and allows only a few thousand.
inline constexpr bool sanitized = WEFT_TEST_SANITIZED != 0;

}  // namespace weft::test
