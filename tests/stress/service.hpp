#pragma once

// A random supervision tree. Its shape is fixed before it runs, and outlives the run.

#include <atomic>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include <weft/actor.hpp>
#include <weft/supervisor.hpp>

#include "steps.hpp"

namespace weft::stress {

class clerk;
struct service;

enum class role : std::uint8_t { pausing, sync, actor, group_owner, subtree };

/// One child, through all its attempts.
struct node {
  node(service& owner, node* above, role part, std::string number, dice& chance)
      : tree(owner),
        parent(above),
        kind(part),
        name(std::move(number)),
        seed(chance.next()),
        mail(chance.between(1, 4)) {}

  service& tree;
  node* parent;
  role kind;
  std::string name;  ///< Its index among the tree's nodes.
  std::uint64_t seed;
  address<clerk> mail;
  std::optional<child_spec> spec;
  std::vector<node*> children;
  supervisor keeper;
  bool has_grace = false;
  bool runs_until_done = false;

  counter begun, ended;
  counter group_tasks;  ///< Those that run just now.
  // Plain, so that ThreadSanitizer checks that one attempt is ordered before the next.
  std::uint64_t last_incarnation = 0;
  int last_message = -1;
};

struct service {
  service(findings& found, dice& chance) : whole(found, chance) {}

  /// The work of one attempt. Once the tree has used up its attempts there is none, so that its books stay small.
  [[nodiscard]] std::optional<part> next_work(const node& child);

  program whole;
  std::deque<node> nodes;  ///< The top supervisor is first.
  counter attempts;
  std::atomic<bool> was_killed{false};
};

/// Work that is handed over. If it is accepted and never answered for, weft must report it as dropped.
class errand {
 public:
  explicit errand(part given) noexcept : work(given), item_(given.books()) {}
  errand(errand&& other) noexcept : work(other.work), item_(std::move(other.item_)) {}
  errand& operator=(errand&&) = delete;
  ~errand() {
    findings& found = work.books().found;
    // In a shortage a task may also crash before it begins.
    if (!item_.was_moved_from() && !answered_.load(std::memory_order_relaxed) && found.scarce == resource::none)
      found.dropped.add();
    item_.consume();
  }

  void answer() const noexcept { answered_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool was_moved_from() const noexcept { return item_.was_moved_from(); }

  part work;

 private:
  item item_;
  mutable std::atomic<bool> answered_{false};
};

/// Makes the spec of `child`, before its settings are drawn.
[[nodiscard]] child_spec spec_for(node& child);
/// A policy that soon gives up, with delays short enough to race with everything else.
[[nodiscard]] backoff draw_policy(dice& chance);
/// Runs the supervisor of `top`.
void run_subtree(fiber& f, node* top);
/// Sends message `number` to an actor, in one of the three ways.
void send_mail(fiber& f, node& actor, int number, part work);

}  // namespace weft::stress
