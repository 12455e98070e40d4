#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <span>
#include <vector>

namespace weft::detail {

/// A fiber's memory. Its guard lies just below.
using stack_memory = std::span<std::byte>;

/// A runtime's stacks. They are carved from large mappings, because a process may have only about 65,000.
class stack_pool {
 public:
  /// Code built without stack probes can still jump a guard, but only with a frame larger than this.
  static constexpr std::size_t guard_size = std::size_t{64} << 10;

  explicit stack_pool(std::size_t stack_size);
  stack_pool(const stack_pool&) = delete;
  stack_pool& operator=(const stack_pool&) = delete;
  ~stack_pool();

  /// Fills a prefix of `stacks`, with neighbours where it can, and returns its length.
  /// If there is not even one, it throws a `std::system_error` that says what ran out.
  [[nodiscard]] std::size_t take(std::span<stack_memory> stacks);

  /// Takes stacks back and returns their memory to the system, but for a few. It reorders `stacks`.
  void give_back(std::span<stack_memory> stacks) noexcept;

  /// The most that any stack has been used so far, in whole pages.
  [[nodiscard]] std::size_t high_water_mark() noexcept;

 private:
  struct slab {
    std::size_t count = 0;
    std::size_t guarded = 0;    ///< The stacks from here on were never handed out.
    bool is_set_apart = false;  ///< Whether each guard is a mapping of its own.
    std::vector<std::byte*> free;
  };
  using slab_map = std::map<std::byte*, slab, std::greater<>>;

  [[nodiscard]] std::size_t stride() const noexcept { return guard_size + stack_size_; }
  slab_map::iterator map_slab();
  void unmap(std::byte* base, const slab& unused) const noexcept;
  [[nodiscard]] stack_memory take_one();
  void measure(stack_memory stack) noexcept;
  void release(slab_map::iterator owner, std::span<const stack_memory> stacks) noexcept;

  const std::size_t stack_size_;
  std::mutex lock_;
  slab_map slabs_;
  slab_map::iterator search_from_ = slabs_.end();
  std::size_t returned_ = 0;   // stacks in the slabs' free lists
  std::size_t unguarded_ = 0;  // stacks never handed out
  std::vector<stack_memory> warm_;
  std::size_t high_water_mark_ = 0;
};

}  // namespace weft::detail
