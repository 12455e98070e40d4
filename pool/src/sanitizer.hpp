#pragma once

// The sanitizers' hooks. They are weak, so one build of the library serves programs with and without them.

#include <cstddef>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the sanitizers chose the names
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom, std::size_t* old_size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* address, std::size_t size);
[[gnu::weak]] void __lsan_ignore_object(const void* object);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace weft::detail {

[[nodiscard]] inline bool address_sanitized() noexcept { return __sanitizer_start_switch_fiber != nullptr; }
[[nodiscard]] inline bool thread_sanitized() noexcept { return __tsan_switch_to_fiber != nullptr; }
[[nodiscard]] inline bool sanitized() noexcept { return address_sanitized() || thread_sanitized(); }

}  // namespace weft::detail
