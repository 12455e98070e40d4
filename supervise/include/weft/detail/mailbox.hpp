#pragma once

// Invariants, all under the lock:
//  - `taken_` counts the letters in the queue and the places promised to senders that have been woken.
//  - A letter is made only once it has a place, so a send that fails has not moved from its message.
//  - A letter belongs to its caller if that still waits when it is finished, and otherwise to the mailbox.

#include <cstddef>
#include <exception>
#include <memory>
#include <mutex>
#include <source_location>
#include <string>

#include <weft/detail/block_cache.hpp>
#include <weft/detail/counted.hpp>
#include <weft/detail/spinlock.hpp>
#include <weft/failure.hpp>
#include <weft/waiter.hpp>

namespace weft::detail {

class keeper;
class sibling_wait;
class ward;

/// A message on its way, with room for the reply.
class letter : public list_hook, public block_allocated {
 public:
  letter() = default;
  letter(const letter&) = delete;
  letter& operator=(const letter&) = delete;
  virtual ~letter() = default;

  virtual void hand_to(fiber& f, void* actor) = 0;

 private:
  friend class mailbox;
  waiter* caller_ = nullptr;
  std::exception_ptr refusal_;
};

class mailbox final : public counted, private cancel_listener {
 public:
  using letter_writer = function_ref<letter*()>;

  explicit mailbox(std::size_t capacity) noexcept : capacity_(capacity) {}
  ~mailbox() override;

  // For senders.

  void send(fiber& f, letter_writer write, std::source_location site);
  [[nodiscard]] bool try_send(letter_writer write);
  /// Returns the letter once it has been handled.
  [[nodiscard]] std::unique_ptr<letter> call(fiber& f, letter_writer write, std::source_location site);
  [[nodiscard]] bool is_closed() noexcept;

  // For the actor's attempts.

  /// Throws `usage_error` if the mailbox is another child's.
  void begin_attempt();
  /// Hands letters to `actor` until it is asked to stop.
  void serve(fiber& f, void* actor);
  /// Whether the running code is part of the actor.
  [[nodiscard]] bool is_own_actor() const noexcept;

  // For the supervisor.

  /// Opens the mailbox for `child`, unless it is another's.
  void open_for(const ward& child) noexcept;
  /// Settles what an attempt of `child` left. If there will be no next one, it also closes the mailbox.
  void conclude(const ward& child, const failure& crash, bool for_good) noexcept;
  /// Notes whether `child` waits to be started.
  void set_dormant(const ward& child, bool dormant) noexcept;

 private:
  friend sibling_wait;
  using guard = std::unique_lock<spinlock>;

  void on_cancel(const region& where) noexcept override;
  void await_place(fiber& f, guard& held, const sibling_wait& cover, const char* operation, std::source_location site);
  letter& file(letter_writer write, wait_queue::claimed& woken);
  void abandon(letter& sent, const sibling_wait& cover);
  void free_place(wait_queue::claimed& woken) noexcept;
  [[nodiscard]] letter* take(fiber& f, const region& stop);
  void finish(letter& done) noexcept;

  spinlock lock_;
  bool closed_ = false;
  bool dormant_ = false;
  const std::size_t capacity_;
  std::size_t taken_ = 0;
  list_of<letter> letters_;
  wait_queue senders_;
  wait_queue receiver_;
  list_of<sibling_wait> sibling_waits_;
  atomic<const ward*> owner_{nullptr};
  atomic<const keeper*> boss_{nullptr};  // the owner's; only ever compared
  letter* in_hand_ = nullptr;            // the attempt's, and after its end the supervisor's
};

}  // namespace weft::detail
