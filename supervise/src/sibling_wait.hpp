#pragma once

// A group restart starts nothing until every child in its range has ended. So a child that cannot be cancelled, and
// waits for an actor of the same supervisor that is to be restarted, would wait for ever. Its wait is ended instead.
//
// The keeper supplies both halves of that condition, in either order: it cancels the attempt's `holds_up_restart`, and
// marks the mailbox dormant. Each is checked against the other under the mailbox's lock.

#include <optional>

#include <weft/actor.hpp>

#include "child_attempt.hpp"

namespace weft::detail {

/// Covers the waits at a mailbox until the end of the block. It does nothing unless the running code is part of one of
/// the actor's siblings. Make and destroy it without the mailbox's lock.
class [[nodiscard]] sibling_wait final : public list_hook, private cancel_listener {
 public:
  explicit sibling_wait(mailbox& mail) : mail_(mail) {
    if (child_attempt::current() == nullptr) return;
    const keeper* const boss = mail.boss_.load(relaxed);
    child_attempt* const sibling =
        child_attempt::enclosing([boss](const child_attempt& each) { return &each.boss == boss; });
    if (sibling == nullptr) return;
    inside_.emplace();
    {
      const std::lock_guard hold(mail.lock_);
      mail.sibling_waits_.push_back(*this);
    }
    watch_.listener = this;
    watch_.attach(sibling->holds_up_restart);
  }
  sibling_wait(const sibling_wait&) = delete;
  sibling_wait& operator=(const sibling_wait&) = delete;

  ~sibling_wait() {
    if (!inside_) return;
    watch_.detach();
    const std::lock_guard hold(mail_.lock_);
    mail_.sibling_waits_.erase(list_of<sibling_wait>::s_iterator_to(*this));
  }

  /// Call it under the mailbox's lock.
  void end_if_hopeless() noexcept {
    if (inside_ && mail_.dormant_ && watch_.is_cancelled()) inside_->cancel();
  }

  /// For a wait that ended as cancelled: whether that was this object's doing.
  [[nodiscard]] bool was_hopeless() const noexcept { return inside_ && !outside_.is_being_cancelled(); }

 private:
  void on_cancel(const region& /*where*/) noexcept override {
    const std::lock_guard hold(mail_.lock_);
    end_if_hopeless();
  }

  mailbox& mail_;
  const region& outside_ = *this_thread.current;
  std::optional<nested_region> inside_;
  region watch_;
};

}  // namespace weft::detail
