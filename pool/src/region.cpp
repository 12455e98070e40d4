#include <weft/detail/region.hpp>

#include <algorithm>
#include <memory>
#include <mutex>
#include <stop_token>

#include <weft/detail/context.hpp>
#include <weft/detail/stop_relay.hpp>

namespace weft::detail {

std::stop_token stop_relay::token_for(region& where, std::unique_ptr<stop_relay> spare) noexcept {
  if (!where.cancellable_) return {};
  const std::lock_guard hold(where.lock_);
  if (where.is_cancelled()) {
    spare->stop();
    return spare->token();
  }
  if (where.relay_ == nullptr) where.relay_ = spare.release();
  return where.relay_->token();
}

void stop_relay::stop_all(stop_relay* first) noexcept {
  const sync_code no_pausing;
  while (first != nullptr) {
    const std::unique_ptr<stop_relay> relay(std::exchange(first, first->next));
    relay->stop();
  }
}

std::string task_info::display_name() const {
  if (name != nullptr) return *name;
  return site.line() != 0 ? describe(site) : "(plain thread)";
}

void region::attach(region& parent) noexcept {
  if (!parent.cancellable_) return;
  parent_ = &parent;
  parent.lock_.lock();
  parent.children_.push_back(*this);
  const cancel_level inherited = parent.level(relaxed);
  parent.lock_.unlock();
  if (admits(inherited)) [[unlikely]]
    cancel(inherited);
}

void region::detach() noexcept {
  if (parent_ == nullptr) return;
  const std::lock_guard hold(parent_->lock_);
  parent_->children_.erase(list_of<region>::s_iterator_to(*this));
  parent_ = nullptr;
}

// A loop rather than recursion, because the tree can be deeper than a stack.
template <class Enter, class Leave>
void region::walk_inline(Enter enter, Leave leave) noexcept {
  region* at = this;
  for (;;) {
    at->lock_.lock();
    if (enter(*at) && !at->children_.empty()) {
      at = &at->children_.front();
      continue;
    }
    for (;;) {
      leave(*at);
      const bool finished = at == this;
      at->lock_.unlock();
      if (finished) return;
      const auto sibling = std::next(list_of<region>::s_iterator_to(*at));
      at = at->parent_;
      if (sibling != at->children_.end()) {
        at = &*sibling;
        break;
      }
    }
  }
}

void region::walk(function_ref<bool(region&)> enter, function_ref<void(region&)> leave) noexcept {
  walk_inline(enter, leave);
}

inline void region::raise(cancel_level to, stop_relay*& relays) noexcept {
  // Sequentially consistent: a waiter publishes itself and then loads the level, and this does the opposite.
  level_.store(to);
  if (listener != nullptr) listener->on_cancel(*this);
  if (stop_relay* const relay = std::exchange(relay_, nullptr)) relay->next = std::exchange(relays, relay);
}

void region::cancel(cancel_level to) noexcept {
  stop_relay* relays = nullptr;
  const auto enter = [&](region& each) {
    if (each.level(relaxed) >= to || (&each != this && !each.admits(to))) return false;
    each.raise(to, relays);
    return true;
  };
  walk_inline(enter, [](region&) {});
  if (relays != nullptr) stop_relay::stop_all(relays);
}

void region::cancel_first(function_ref<bool(const region&)> is_wanted) noexcept {
  constexpr cancel_level to = cancel_level::cancelled;
  stop_relay* relays = nullptr;
  const region* found = nullptr;
  bool passed = false;
  const auto enter = [&](region& each) {
    if (passed || (found != nullptr && !each.admits(to))) return false;
    if (found == nullptr && !is_wanted(each)) return true;
    if (found == nullptr) found = &each;
    if (each.is_cancelled(relaxed)) return false;
    each.raise(to, relays);
    return true;
  };
  walk_inline(enter, [&](const region& each) { passed = passed || &each == found; });
  if (relays != nullptr) stop_relay::stop_all(relays);
}

bool region::is_being_cancelled() const noexcept {
  barrier strongest = barrier::none;
  for (const region* each = this; each != nullptr && strongest != barrier::shield; each = each->parent_) {
    if (static_cast<std::uint8_t>(each->level()) > static_cast<std::uint8_t>(strongest)) return true;
    strongest = std::max(strongest, each->barrier_);
  }
  return false;
}

void region::drop_relay() noexcept { delete relay_; }

}  // namespace weft::detail
