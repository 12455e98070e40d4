#include "carrier.hpp"

#include <array>
#include <chrono>
#include <new>
#include <tuple>

#include <boost/context/fiber.hpp>
#include <boost/fiber/context.hpp>

#include <weft/detail/cpu.hpp>

#include "sanitizer.hpp"

namespace weft::detail {
namespace {

/// Hands Boost a stack that weft owns.
struct lent_stack {
  stack_memory memory;

  [[nodiscard]] boost::context::stack_context allocate() const noexcept {
    boost::context::stack_context stack;
    stack.size = memory.size();
    stack.sp = memory.data() + memory.size();
    return stack;
  }
  void deallocate(boost::context::stack_context& /*stack*/) const noexcept {}
};

/// Set while a task's `exit` needs the thread's own context to hand control straight back.
[[gnu::tls_model("initial-exec")]] __thread boost::context::fiber* exiting_task = nullptr;

}  // namespace

/// If a task calls `exit`, Boost's thread-local destructor runs in the middle of a loop. It would wait for ever for
/// the parked fibers, and free the running one as if it were the thread's own. This one runs first.
struct carrier::thread_record {
  carrier* thread = nullptr;
  list_of<carrier> carriers;

  static thread_record& get() noexcept {
    thread_local thread_record record;
    return record;
  }

  ~thread_record() {
    if (thread == nullptr) return;
    for (const carrier& each : carriers) each.context_->detach();
    if (boost::fibers::context::active() == thread->context_) return;
    // Resuming the thread's context makes it the active one. It then jumps back here behind Boost.Fiber's back.
    alignas(64) std::array<std::byte, 8192> detour;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const auto via_thread = [this](boost::context::fiber&& here) {
      exiting_task = &here;
      thread->context_->resume();
      return std::move(here);
    };
    // Destroying the continuation would unwind the thread's own stack.
    alignas(boost::context::fiber) std::array<std::byte, sizeof(boost::context::fiber)> never_destroyed{};
    new (never_destroyed.data())
        boost::context::fiber(boost::context::fiber(std::allocator_arg, lent_stack{detour}, via_thread).resume());
  }
};

carrier::carrier() : context_(boost::fibers::context::active()), thread_(*this) {
  thread_record::get().thread = this;
  if (thread_sanitized()) tsan_fiber_ = __tsan_get_current_fiber();
}

carrier::carrier(carrier& thread, stack_memory stack) noexcept
    : thread_(thread), stack_(stack), bottom_(stack.data()), size_(stack.size()) {
  if (thread_sanitized()) tsan_fiber_ = __tsan_create_fiber(0);
}

carrier::~carrier() {
  if (&thread_ == this) thread_record::get().thread = nullptr;
}

carrier& carrier::create(carrier& thread, stack_memory stack, void (*entry)(void*) noexcept, void* argument) noexcept {
  const stack_memory below = stack.first(stack.size() - sizeof(carrier));
  auto* const made = new (below.data() + below.size()) carrier(thread, stack);
  made->context_ = boost::fibers::make_worker_context(boost::fibers::launch::post, lent_stack{below}, [=] {
                     if (sanitized()) made->arrive_sanitized();
                     entry(argument);
                   }).detach();
  // Attached, so that a task may use Boost.Fiber itself.
  thread.context_->attach(made->context_);
  thread_record::get().carriers.push_back(*made);
  return *made;
}

stack_memory carrier::destroy() noexcept {
  thread_record::get().carriers.erase(list_of<carrier>::s_iterator_to(*this));
  context_->detach();
  if (thread_sanitized()) __tsan_destroy_fiber(tsan_fiber_);
  if (address_sanitized()) {
    // AddressSanitizer frees a fake stack only when its fiber leaves for good, so the caller pretends to be it.
    void* own_fake_stack = nullptr;
    const void* own_bottom = nullptr;
    std::size_t own_size = 0;
    __sanitizer_start_switch_fiber(&own_fake_stack, bottom_, size_);
    __sanitizer_finish_switch_fiber(fake_stack_, &own_bottom, &own_size);
    __sanitizer_start_switch_fiber(nullptr, own_bottom, own_size);
    __sanitizer_finish_switch_fiber(own_fake_stack, nullptr, nullptr);
    __asan_unpoison_memory_region(stack_.data(), stack_.size());
  }
  return stack_;
}

void carrier::switch_to(carrier& next) noexcept {
  if (sanitized()) [[unlikely]] {
    switch_sanitized(next);
  } else {
    next.context_->resume();
  }
  if (exiting_task != nullptr) [[unlikely]]
    std::move(*std::exchange(exiting_task, nullptr)).resume();
}

void carrier::prefetch(const void* paused_at) const noexcept {
  constexpr std::size_t switch_frames = 256;
  constexpr std::size_t callers_frames = 1024;
  constexpr std::size_t boost_records = 512;  // just below the carrier
  prefetch_to_write(static_cast<const std::byte*>(paused_at) - switch_frames, switch_frames + callers_frames);
  prefetch_to_write(reinterpret_cast<const std::byte*>(this) - boost_records, boost_records + sizeof(carrier));
}

void carrier::switch_sanitized(carrier& next) noexcept {
  if (address_sanitized()) __sanitizer_start_switch_fiber(&fake_stack_, next.bottom_, next.size_);
  // ThreadSanitizer keeps a signal with the fiber that it interrupted, until that calls a function which it knows.
  if (thread_sanitized()) std::ignore = std::chrono::steady_clock::now();
  // Tasks of one thread never overlap, so a switch orders them.
  if (thread_sanitized()) __tsan_switch_to_fiber(next.tsan_fiber_, 0);
  next.context_->resume();
  if (exiting_task == nullptr) arrive_sanitized();
}

void carrier::arrive_sanitized() noexcept {
  if (!address_sanitized()) return;
  // A loop's first switch comes from the thread's own context, which is how its bounds become known.
  const bool first = thread_.size_ == 0;
  __sanitizer_finish_switch_fiber(fake_stack_, first ? &thread_.bottom_ : nullptr, first ? &thread_.size_ : nullptr);
}

}  // namespace weft::detail
