#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace weft::detail {

[[nodiscard]] void* allocate_block(std::size_t size);
void free_block(void* block, std::size_t size) noexcept;

/// A base for small objects that one thread makes and another destroys, at a high rate. Their memory is kept in
/// per-thread lists, which threads exchange in batches.
struct block_allocated {
  // NOLINTNEXTLINE(misc-new-delete-overloads): only the sized form can find the block's list
  static void* operator new(std::size_t size) { return allocate_block(size); }
  static void operator delete(void* block, std::size_t size) noexcept { free_block(block, size); }
  static void* operator new(std::size_t size, std::align_val_t alignment) { return ::operator new(size, alignment); }
  static void operator delete(void* block, std::align_val_t alignment) noexcept { ::operator delete(block, alignment); }
};

/// The same as a standard allocator.
template <class T>
struct block_allocator {
  using value_type = T;

  block_allocator() = default;
  template <class Other>
  block_allocator(block_allocator<Other> /*other*/) noexcept {}

  [[nodiscard]] T* allocate(std::size_t count) {
    if (count != 1 || is_overaligned()) return std::allocator<T>().allocate(count);
    return static_cast<T*>(allocate_block(sizeof(T)));
  }
  void deallocate(T* first, std::size_t count) noexcept {
    if (count != 1 || is_overaligned()) return std::allocator<T>().deallocate(first, count);
    free_block(first, sizeof(T));
  }
  friend bool operator==(block_allocator, block_allocator) = default;

 private:
  static constexpr bool is_overaligned() noexcept { return alignof(T) > __STDCPP_DEFAULT_NEW_ALIGNMENT__; }
};

}  // namespace weft::detail
