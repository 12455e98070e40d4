#include "fork_stack.hpp"

#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <new>

#include "pool.hpp"
#include "process.hpp"
#include "trace.hpp"

namespace weft::detail {
namespace {

constexpr std::uintptr_t address_bits = fork_stack::fence_each_step - 1;

/// An owner that is forking answers well within this, and a loop within a piece.
/// `membarrier` interrupts every running thread, so a thief in a larger pool waits longer.
constexpr std::int64_t answer_patience = 4000;

bool membarrier(int command) noexcept {
  const scoped_value<int> keep_errno(errno, 0);
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

// Registering waits for a grace period of the kernel's, some milliseconds, unless the process has only one thread.
// So it is done when the library is loaded. A child of `fork()` inherits it.
const bool membarrier_registered = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);

fork** map_slots() {
  void* const memory = mmap(nullptr, fork_stack::capacity * sizeof(fork*), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return static_cast<fork**>(memory);
}

}  // namespace

bool fence_all_threads() noexcept { return membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED); }

fork_range fork_range::from_here() noexcept {
  fork_stack& own = fork_stack::of_this_thread();
  return {&own, own.top.load(relaxed)};
}

fork_stack::fork_stack() : slots_(map_slots()), generation_(process_generation()) {
  const bool refused = !membarrier_registered || !membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  membarrier_refused_.store(refused, relaxed);
  top.store(slots_, relaxed);
  gate.store(reinterpret_cast<std::uintptr_t>(slots_) | (refused ? fence_each_step : 0), relaxed);
}

thread_slots<fork_stack>& fork_stack::all() { return per_process<thread_slots<fork_stack>>(); }

bool fork_stack::is_of_this_process() const noexcept { return generation_ == process_generation(); }

bool fork_stack::serves(const pool& workers) const noexcept { return pool_id_.load(relaxed) == workers.id(); }

fork** fork_stack::bottom() const noexcept {
  return reinterpret_cast<fork**>(gate.load(relaxed) & address_bits);  // NOLINT(performance-no-int-to-ptr)
}

bool fork_stack::offers(fork** base) const noexcept {
  fork** const oldest = bottom();
  return std::greater_equal<>{}(oldest, base) && oldest < top.load(relaxed);
}

void fork_stack::show_hunger() noexcept {
  // Not `arm`: whoever finds a stack armed trusts that the one who armed it will fence and look.
  if ((gate.load(relaxed) & answer_thief) == 0) gate.fetch_or(answer_thief);
}

bool fork_stack::surely_offers() noexcept {
  const std::lock_guard hold(lock_);
  return offers();
}

void fork_stack::open(pool& workers) noexcept {
  workers_ = &workers;
  if (serves(workers)) [[likely]]
    return;
  pool_id_.store(workers.id());
  arm();
}

bool fork_stack::arm() noexcept {
  return (gate.load() & wake_helper) == 0 && (gate.fetch_or(wake_helper) & wake_helper) == 0;
}

void fork_stack::attend() noexcept {
  if ((answer_thieves() & wake_helper) == 0) return;
  gate.fetch_and(~wake_helper);
  workers_->offer_forks(is_guest());
}

std::uintptr_t fork_stack::answer_thieves() noexcept {
  std::uintptr_t asked = gate.load(relaxed);
  if ((asked & fence_each_step) != 0) {
    if (!owner_fences_.load(relaxed)) owner_fences_.store(true, release);
    // A read-modify-write of the word that thieves also modify orders this thread with each of them.
    asked = gate.fetch_add(0);
    if (--fenced_steps_left_ <= 0) stop_fencing();
  }
  if ((asked & answer_thief) != 0) {
    gate.fetch_and(~answer_thief);
    // Having read the request, this thread sees its claim; having read the answer, the thief sees `top`.
    answer_.store(request_.load(acquire), release);
  }
  return asked;
}

void fork_stack::stop_fencing() noexcept {
  fenced_steps_left_ = fenced_steps;
  const std::unique_lock hold(lock_, std::try_to_lock);
  if (!hold.owns_lock() || membarrier_refused_.load(relaxed)) return;
  owner_fences_.store(false, relaxed);
  gate.fetch_and(~fence_each_step);
}

theft* fork_stack::resolve_pop(fork** slot) noexcept {
  answer_thieves();
  if (bottom() <= slot) return nullptr;
  const std::lock_guard hold(lock_);
  if (bottom() <= slot) return nullptr;
  top.store(slot + 1, release);
  fenced_steps_left_ = fenced_steps;
  return (*slot)->stolen;
}

void fork_stack::forget_stolen(fork** slot) noexcept {
  const std::lock_guard hold(lock_);
  top.store(slot, release);
  gate.fetch_sub(sizeof(fork*));
}

bool fork_stack::synchronise_with_owner() noexcept {
  gate.fetch_or(fence_each_step);
  const std::uint64_t request = request_.load(relaxed) + 1;
  request_.store(request, release);
  gate.fetch_or(answer_thief);
  const auto threads = static_cast<std::int64_t>(of_this_thread().workers()->size());
  const std::int64_t patience = answer_patience * std::clamp<std::int64_t>(threads / 2, 1, 4);
  for (const std::int64_t start = ticks(); ticks() - start < patience; spin_pause()) {
    if (answer_.load(acquire) == request) return true;
  }
  if (fence_all_threads()) {
    // Its next step will fence, however far off that is.
    owner_fences_.store(true, relaxed);
    return true;
  }
  // The process has forbidden membarrier since this stack was made. Until the owner notices, nothing can be stolen.
  membarrier_refused_.store(true, relaxed);
  return false;
}

theft* fork_stack::steal(fork** base, function_ref<bool()> still_wanted) noexcept {
  if (!offers(base)) return nullptr;
  std::unique_ptr<theft> taken(new (std::nothrow) theft);
  const std::unique_lock hold(lock_, std::try_to_lock);
  if (taken == nullptr || !hold.owns_lock() || !offers(base)) return nullptr;

  const bool owner_fences = owner_fences_.load(acquire);
  fork** const oldest = bottom();
  gate.fetch_add(sizeof(fork*));
  if (!(owner_fences || synchronise_with_owner()) || top.load(acquire) <= oldest || !still_wanted()) {
    gate.fetch_sub(sizeof(fork*));
    return nullptr;
  }
  announce_acquire(&top);
  taken->loot = *oldest;
  taken->origin = taken->loot->origin;
  taken->descendants = fork_range::from_here();
  taken->loot->stolen = taken.get();
  return taken.release();
}

std::int64_t run_theft(theft& stolen) noexcept {
  fork_stack::of_this_thread().workers()->count_steal();
  stolen.context.attach_within(*stolen.origin);
  const std::int64_t start = ticks();
  try {
    const traced_slice slice("steal", *stolen.context.task);
    const scoped_value inside(this_thread.current, &stolen.context);
    if (stolen.context.is_cancelled()) throw_cancelled();
    stolen.loot->run(*stolen.loot);
  } catch (...) {
    stolen.failure = std::current_exception();
  }
  stolen.done.raise();
  return ticks() - start;
}

}  // namespace weft::detail
