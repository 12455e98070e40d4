#pragma once

// The ledger holds all lifecycle state of a supervisor or a work group. It is a plain value with no clock, thread or
// I/O: an event goes in, and the changes of phase come out. The keeper acts on each phase that a child enters.
//
// Two ordered sets give every ordering rule:
//   - `line` holds the children that are to start. Only its first may start, and it leaves once it is ready.
//   - `doomed` holds the live children that are to stop. Only its last is asked, and it leaves once it has ended.
// Nothing starts while anything is doomed. A group restart puts its range in both.
//
// Invariants, checked in every reachable state by tests/supervise/ledger_test.cpp:
//   1. A child has at most one live attempt, and its stop only rises.
//   2. Children start in list order and stop in reverse, unless a caller or a timeout singles one out.
//   3. A failure is charged exactly once, or absorbed by a stop that was meant to be final.
//   4. From every state the ledger can settle, and can close.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <vector>

#include <weft/policy.hpp>

#include "map_finger.hpp"

namespace weft::detail {

class ward;

/// Never reused, and ordered as the children are listed.
using child_id = std::uint64_t;

enum class phase : std::uint8_t {
  down,       ///< Listed, and not to be started.
  queued,     ///< Waits for its turn to start.
  delayed,    ///< Waits out its policy's delay.
  failed,     ///< Waits for its policy's verdict, which must be the next event.
  starting,   ///< Live, and not yet ready.
  running,    ///< Live and ready.
  asked,      ///< Asked to stop, and within its grace.
  cancelled,  ///< Out of grace.
  overdue,    ///< Has outlasted its stop timeout.
  killed,     ///< Cancelled along with everything below it.
  lingering,  ///< Has outlasted its stop timeout after a kill.
  gone,       ///< No longer listed.
};

constexpr bool is_live(phase now) noexcept { return now >= phase::starting && now <= phase::lingering; }
constexpr bool is_stopping(phase now) noexcept { return now >= phase::asked && now <= phase::lingering; }

/// How an attempt's function ended.
enum class outcome : std::uint8_t { returned, crashed, cancelled };

/// Why the end of an attempt is a failure.
enum class fault : std::uint8_t { none, crashed, returned, returned_unready, late };

/// What becomes of a failed child. `abandon` gives up on it alone, and `escalate` closes the ledger.
enum class verdict : std::uint8_t { now, later, abandon, escalate };

struct ledger_event {
  enum class kind : std::uint8_t {
    add,        ///< Lists `child`, whose attempts are numbered from `incarnation` + 1.
    open,       ///< Starts what has been listed so far.
    ready,      ///< From attempt `incarnation` of `child`.
    ended,      ///< Likewise, with `how`.
    timer,      ///< The time allowed for the child's phase has passed.
    judged,     ///< With `answer`.
    stop,       ///< stop_child
    restart,    ///< restart_child
    remove,     ///< delete_child
    shut_down,  ///< Stops everything, in order unless the ledger is pooled.
    kill,       ///< Stops everything at once.
  };

  kind what;
  child_id child = 0;
  std::uint64_t incarnation = 0;
  outcome how = outcome::returned;
  verdict answer = verdict::now;
  weft::restart restart = weft::restart::permanent;
  bool awaits_ready = false;
  ward* tag = nullptr;  ///< The keeper's record of a new child. The ledger only hands it back.
};

struct phase_change {
  child_id child;
  ward* tag;
  phase from;
  phase to;
  fault why = fault::none;  ///< Set when an attempt ends in a failure.
  bool absorbed = false;    ///< Whether that attempt was being stopped for good.
};

struct ledger_rules {
  weft::strategy strategy = weft::strategy::one_for_one;
  bool until_done = false;  ///< Close once only permanent children are left.
  bool pooled = false;      ///< A work group: children stop together, and are forgotten once they are down.
  std::size_t slots = std::numeric_limits<std::size_t>::max();  ///< How many children may be out of the line.
};

class ledger {
 public:
  enum class stage : std::uint8_t { unopened, open, closing, closed };

  /// Why a child is being stopped, which decides what its end leads to.
  enum class motive : std::uint8_t { none, restart, final, late };

  struct entry {
    phase now = phase::down;
    motive stopped_for = motive::none;
    weft::restart restart = weft::restart::permanent;
    bool awaits_ready = false;
    bool leads = false;    ///< Whether those behind it in the line wait until it is ready.
    bool in_line = false;  ///< Mirrors `line`, to spare a search.
    std::uint64_t incarnation = 0;
    ward* tag = nullptr;
  };

  static constexpr child_id nobody = std::numeric_limits<child_id>::max();

  struct contents {
    stage now = stage::unopened;
    std::map<child_id, entry> children;
    std::set<child_id> line;
    std::set<child_id> doomed;
    child_id on_trial = nobody;    ///< The child that is `failed`.
    child_id swept_from = nobody;  ///< Where the group restart under way begins. Spares a scan per further crash.
    std::size_t live = 0;
    std::size_t delayed = 0;
    std::size_t unfinished = 0;  ///< Children that are neither permanent nor down.
  };

  explicit ledger(ledger_rules rules = {}) : rules_(rules) {}

  /// Applies `event` and appends what changed to `changes`. News of an attempt that is not the live one is ignored.
  /// Any other event that cannot happen in this state throws `std::logic_error`.
  void apply(const ledger_event& event, std::vector<phase_change>& changes);

  [[nodiscard]] const contents& state() const noexcept { return state_; }

  /// Whether the line is waiting for a delay or a stop, rather than for a child to start.
  [[nodiscard]] bool stalled() const;

 private:
  class step;

  /// Whether no child may start, whichever is first in line.
  [[nodiscard]] bool is_held_back() const noexcept;

  ledger_rules rules_;
  contents state_;
  map_finger<decltype(contents::children)> finger_;
};

}  // namespace weft::detail
