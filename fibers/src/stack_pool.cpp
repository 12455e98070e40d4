#include "stack_pool.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string>
#include <system_error>

#include <weft/detail/atomic.hpp>

namespace weft::detail {
namespace {

constexpr int madv_guard_install = 102;  // since Linux 6.13; older headers lack the name
constexpr std::size_t warm_stacks = 16;  // kept with their pages, so that a short `run` makes no system call
constexpr std::size_t largest_slab = 256;

const std::size_t page_size = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));

[[noreturn]] void throw_no_stack(const char* advice) {
  throw std::system_error(errno, std::generic_category(), std::string("weft: no stack for a pausing task; ") + advice);
}

/// gdb's `gcore` leaves out the rest of a mapping at a guard inside it. So the first stacks of the process, which
/// are all that most programs have, get guards that are mappings of their own.
constexpr std::size_t most_stacks_set_apart = 512;
constinit atomic<std::size_t> stacks_set_apart{0};

bool set_apart(std::size_t count) noexcept {
  if (stacks_set_apart.fetch_add(count, relaxed) + count <= most_stacks_set_apart) return true;
  stacks_set_apart.fetch_sub(count, relaxed);
  return false;
}

void install_guard(std::byte* guard, bool apart) {
  if (!apart && madvise(guard, stack_pool::guard_size, madv_guard_install) == 0) return;
  if (mprotect(guard, stack_pool::guard_size, PROT_NONE) == 0) return;
  throw_no_stack("before Linux 6.13 each takes two mappings, so raise vm.max_map_count or limit the scope");
}

}  // namespace

stack_pool::stack_pool(std::size_t stack_size) : stack_size_((stack_size + page_size - 1) / page_size * page_size) {
  warm_.reserve(warm_stacks);
}

stack_pool::~stack_pool() {
  for (const auto& [base, each] : slabs_) unmap(base, each);
}

void stack_pool::unmap(std::byte* base, const slab& unused) const noexcept {
  munmap(base, unused.count * stride());
  if (unused.is_set_apart) stacks_set_apart.fetch_sub(unused.count, relaxed);
}

stack_pool::slab_map::iterator stack_pool::map_slab() {
  // Slabs grow with their number, and shrink again when address space is short.
  for (std::size_t count = std::min(largest_slab, std::size_t{4} << std::min<std::size_t>(slabs_.size(), 8));;
       count /= 2) {
    slab_map prepared{{nullptr, slab{.count = count, .free = {}}}};
    auto node = prepared.extract(prepared.begin());
    node.mapped().free.reserve(count);
    void* const base = mmap(nullptr, count * stride(), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (base != MAP_FAILED) {
      madvise(base, count * stride(), MADV_NOHUGEPAGE);
      node.key() = static_cast<std::byte*>(base);
      node.mapped().is_set_apart = set_apart(count);
      unguarded_ += count;
      return slabs_.insert(std::move(node)).position;
    }
    if (count == 1) throw_no_stack("lower fiber_stack, or limit the scope");
  }
}

std::size_t stack_pool::take(std::span<stack_memory> stacks) {
  const std::lock_guard hold(lock_);
  std::size_t taken = 0;
  try {
    for (; taken != stacks.size(); ++taken) stacks[taken] = take_one();
  } catch (const std::exception&) {
    if (taken == 0) throw;
  }
  return taken;
}

stack_memory stack_pool::take_one() {
  if (!warm_.empty()) {
    const stack_memory stack = warm_.back();
    warm_.pop_back();
    return stack;
  }
  // Stacks that have their guards come first, because older kernels run out of guards.
  if (returned_ == 0 && unguarded_ == 0) search_from_ = map_slab();
  for (;; ++search_from_) {
    if (search_from_ == slabs_.end()) search_from_ = slabs_.begin();
    auto& [base, each] = *search_from_;
    if (!each.free.empty()) {
      const stack_memory stack(each.free.back(), stack_size_);
      each.free.pop_back();
      --returned_;
      return stack;
    }
    if (returned_ == 0 && each.guarded != each.count) {
      std::byte* const guard = base + (each.guarded * stride());
      install_guard(guard, each.is_set_apart);
      ++each.guarded;
      --unguarded_;
      return {guard + guard_size, stack_size_};
    }
  }
}

void stack_pool::give_back(std::span<stack_memory> stacks) noexcept {
  const std::lock_guard hold(lock_);
  for (; !stacks.empty() && warm_.size() < warm_stacks; stacks = stacks.subspan(1)) warm_.push_back(stacks.front());
  std::ranges::sort(stacks, {}, [](stack_memory stack) { return stack.data(); });
  while (!stacks.empty()) {
    const auto owner = slabs_.lower_bound(stacks.front().data());
    std::byte* const end = owner->first + (owner->second.count * stride());
    std::size_t run = 1;
    while (run < stacks.size() && stacks[run].data() == stacks[run - 1].data() + stride() && stacks[run].data() < end)
      ++run;
    release(owner, stacks.first(run));
    stacks = stacks.subspan(run);
  }
}

/// `stacks` are neighbours, so one call frees them all. Guards survive it.
void stack_pool::release(slab_map::iterator owner, std::span<const stack_memory> stacks) noexcept {
  auto& [base, each] = *owner;
  // A system call for each stack would double the cost of a burst, so one stands for its neighbours.
  measure(stacks.front());
  for (const stack_memory stack : stacks) each.free.push_back(stack.data());
  returned_ += stacks.size();
  if (each.free.size() != each.guarded) {
    madvise(stacks.front().data(), (stacks.size() * stride()) - guard_size, MADV_DONTNEED);
    return;
  }
  // Only unmapping frees the page tables, which are a third of a parked task's memory.
  unmap(base, each);
  returned_ -= each.guarded;
  unguarded_ -= each.count - each.guarded;
  search_from_ = slabs_.erase(owner);
}

/// A stack is used from the top down, so the lowest resident page marks its deepest use.
void stack_pool::measure(stack_memory stack) noexcept {
  std::array<unsigned char, 256> resident{};
  while (stack.size() > high_water_mark_) {
    const std::size_t pages = std::min(resident.size(), (stack.size() - high_water_mark_) / page_size);
    if (mincore(stack.data(), pages * page_size, resident.data()) != 0) return;
    const auto unused = static_cast<std::size_t>(
        std::find_if(resident.begin(), resident.begin() + pages, [](unsigned char page) { return (page & 1U) != 0; }) -
        resident.begin());
    stack = stack.subspan(unused * page_size);
    if (unused != pages) high_water_mark_ = stack.size();
  }
}

std::size_t stack_pool::high_water_mark() noexcept {
  const std::lock_guard hold(lock_);
  for (const auto& [base, each] : slabs_) {
    for (std::size_t index = 0; index < each.guarded; ++index)
      measure({base + (index * stride()) + guard_size, stack_size_});
  }
  return high_water_mark_;
}

}  // namespace weft::detail
