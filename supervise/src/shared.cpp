#include <weft/shared.hpp>

#include <weft/detail/context.hpp>

#include "reporting.hpp"

namespace weft::detail {

/// One holding of the lock. Callbacks cannot pause, so the accesses of a thread form a stack.
class guarded_value::access {
 public:
  enum class mode : std::uint8_t { shared, exclusive };

  access(guarded_value& value, mode wanted, std::source_location site) : value_(value), mode_(wanted), site_(site) {
    if (wanted == mode::exclusive) {
      if (this_thread.current != nullptr) shield_.emplace(barrier::shield);
      pthread_rwlock_wrlock(&value.lock_);
    } else {
      pthread_rwlock_rdlock(&value.lock_);
    }
    outer_ = std::exchange(innermost, this);
  }
  access(const access&) = delete;
  access& operator=(const access&) = delete;

  ~access() {
    innermost = outer_;
    pthread_rwlock_unlock(&value_.lock_);
    // Only now, so that a report handler may use the value.
    if (!charged_) return;
    restart_cycle::report_own(policy_failure_);
    if (answer_.is_escalate())
      report_crash(report_kind::give_up, charged_->task(), *charged_, "the shared value stays poisoned");
    else
      restart_cycle::announce(charged_->task(), *charged_);
  }

  /// The calling thread's access to `value`, if it is inside one.
  static access* to(const guarded_value& value) noexcept {
    access* each = innermost;
    while (each != nullptr && &each->value_ != &value) each = each->outer_;
    return each;
  }

  [[nodiscard]] bool is_exclusive() const noexcept { return mode_ == mode::exclusive; }

  void poison(const std::exception_ptr& cause) {
    if (!value_.poison_) fail(cause, clock::now() - value_.built_);
  }

  /// Rebuilds the value if that is due. Throws `poisoned` unless it is then sound.
  void ensure_sound() {
    if (value_.poison_ && value_.cycle_ && value_.due_ <= clock::now()) {
      value_.cycle_->skip(clock::now() - value_.due_);
      try {
        value_.rebuild();
        value_.poison_.reset();
        value_.built_ = clock::now();
      } catch (...) {
        fail(std::current_exception(), {});
      }
    }
    if (!value_.poison_) return;
    const char* const outlook = value_.due_ == never ? "is poisoned: " : "is poisoned until it is rebuilt: ";
    throw poisoned("weft: the shared value " + (outlook + value_.poison_.message()), *value_.poison_);
  }

 private:
  void fail(const std::exception_ptr& cause, clock::duration uptime) {
    value_.due_ = never;
    const crashed& last = value_.poison_.emplace(crash_here(cause, site_));
    if (!value_.cycle_) return;
    const clock::time_point now = clock::now();
    value_.cycle_->note_end(uptime, {});
    answer_ = value_.cycle_->charge(last, uptime, now, policy_failure_);
    if (!answer_.is_escalate()) value_.due_ = deadline_after(answer_.delay(), now);
    charged_ = last;
  }

  static thread_local access* innermost;

  guarded_value& value_;
  mode mode_;
  std::source_location site_;
  access* outer_ = nullptr;
  sync_code no_pausing_;
  std::optional<nested_region> shield_;
  std::optional<crashed> charged_;
  failure policy_failure_;
  next answer_ = next::escalate();
};

thread_local guarded_value::access* guarded_value::access::innermost = nullptr;

guarded_value::~guarded_value() { pthread_rwlock_destroy(&lock_); }

void guarded_value::supervise(restart_policy policy, timespan healthy_after) {
  cycle_.emplace(std::move(policy), healthy_after.not_negative("healthy_after"));
  built_ = clock::now();
}

void guarded_value::read(function_ref<void()> body, std::source_location site) {
  if (const access* const outer = access::to(*this)) {
    if (outer->is_exclusive())
      refuse("shared::read", "this thread is changing the value. Use the reference that it was given.", site);
    return body();
  }
  // A reader keeps its own cancellation and shares the lock, so it lets go of the rebuild's and comes back.
  for (;;) {
    {
      const access reading(*this, access::mode::shared, site);
      if (!poison_) return body();
    }
    access(*this, access::mode::exclusive, site).ensure_sound();
  }
}

void guarded_value::write(function_ref<void()> body, std::source_location site) {
  if (access::to(*this) != nullptr)
    refuse("shared::write", "this thread is already using the value, and would wait for itself.", site);
  access writing(*this, access::mode::exclusive, site);
  writing.ensure_sound();
  try {
    body();
  } catch (...) {
    writing.poison(std::current_exception());
    throw;
  }
}

void guarded_value::invalidate(std::source_location site) {
  const auto cause = std::make_exception_ptr(std::runtime_error("it was invalidated"));
  access* const outer = access::to(*this);
  if (outer == nullptr) return access(*this, access::mode::exclusive, site).poison(cause);
  if (!outer->is_exclusive())
    refuse("shared::invalidate", "this thread is reading the value. Invalidate it after the read.", site);
  outer->poison(cause);
}

}  // namespace weft::detail
