#pragma once

#include <cstddef>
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

}  // namespace weft::detail
