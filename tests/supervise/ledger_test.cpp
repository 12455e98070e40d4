// Walks every state that a ledger of three children can reach, by every order of events. States that differ only in
// their incarnation numbers are one state, so the walk is finite and needs no depth limit.

#include "ledger.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

#include "support/test.hpp"

namespace {

using namespace weft::detail;
using weft::restart;
using weft::strategy;
using kind = ledger_event::kind;
using stage = ledger::stage;
using motive = ledger::motive;

constexpr child_id child_count = 3;

struct cast_member {
  weft::restart restart;
  bool awaits_ready;
};
using cast = std::array<cast_member, child_count>;

ledger_event adding(const cast& members, child_id id) {
  return {
      .what = kind::add, .child = id, .restart = members.at(id).restart, .awaits_ready = members.at(id).awaits_ready};
}

/// A ledger, and what an observer of its changes believes.
struct world {
  ledger book;
  child_id added = 0;
  std::array<bool, child_count> alive{};
};

std::uint64_t key_of(const world& at) {
  const auto& state = at.book.state();
  std::uint64_t key = static_cast<std::uint64_t>(state.now);
  const auto mix = [&key](auto value, std::uint64_t range) { key = (key * range) + static_cast<std::uint64_t>(value); };
  mix(at.added, 4);
  mix(std::min(state.swept_from, child_count), 4);
  for (child_id id = 0; id < child_count; ++id) {
    const auto found = state.children.find(id);
    const ledger::entry self = found == state.children.end() ? ledger::entry{.now = phase::gone} : found->second;
    mix(self.now, 16);
    mix(self.stopped_for, 4);
    mix(self.leads, 2);
    mix(state.line.contains(id), 2);
    mix(state.doomed.contains(id), 2);
  }
  return key;
}

std::vector<ledger_event> possible_events(const world& at, const cast& members, const ledger_rules& rules) {
  const auto& state = at.book.state();
  std::vector<ledger_event> events;
  if (state.on_trial != ledger::nobody) {
    for (const verdict answer : {verdict::now, verdict::later, rules.pooled ? verdict::abandon : verdict::escalate})
      events.push_back({.what = kind::judged, .child = state.on_trial, .answer = answer});
    return events;
  }
  events = {{.what = kind::shut_down}, {.what = kind::kill}};
  if (state.now == stage::unopened) events.push_back({.what = kind::open});
  if (state.now <= stage::open && at.added < child_count) events.push_back(adding(members, at.added));
  if (state.now == stage::unopened) return events;
  for (const auto& [id, self] : state.children) {
    events.push_back({.what = kind::stop, .child = id});
    if (state.now == stage::open && !rules.pooled && self.restart != restart::temporary)
      events.push_back({.what = kind::restart, .child = id});
    if (self.now == phase::down) events.push_back({.what = kind::remove, .child = id});
    if (self.now == phase::delayed || self.now == phase::asked || self.now == phase::cancelled ||
        self.now == phase::killed || (self.now == phase::starting && self.awaits_ready))
      events.push_back({.what = kind::timer, .child = id});
    if (!is_live(self.now)) continue;
    events.push_back({.what = kind::ready, .child = id, .incarnation = self.incarnation});
    for (const outcome how : {outcome::returned, outcome::crashed, outcome::cancelled})
      events.push_back({.what = kind::ended, .child = id, .incarnation = self.incarnation, .how = how});
  }
  return events;
}

/// Checks one step. It throws rather than asserts, because there are millions of steps.
class referee {
 public:
  referee(const ledger_rules& rules, const world& before, const ledger_event& event, world& after)
      : rules_(rules), before_(before.book.state()), event_(event), after_(after), state_(after.book.state()) {}

  void check(const std::vector<phase_change>& changes) {
    if (event_.what == kind::ended) after_.alive.at(event_.child) = false;
    for (const phase_change& change : changes) {
      if (change.to == phase::starting) check_start(change.child);
      if (change.to == phase::asked) check_stop(change.child);
      if (is_live(change.from) && is_live(change.to)) expect(change.to > change.from, "a stop fell");
      if (change.to == phase::gone) check_removal(change.child);
    }
    check_charge(changes);
    check_state();
  }

 private:
  static void expect(bool holds, const char* problem) {
    if (!holds) throw std::runtime_error(problem);
  }

  [[nodiscard]] bool grouped() const { return rules_.strategy != strategy::one_for_one; }

  void check_start(child_id id) {
    expect(!std::exchange(after_.alive.at(id), true), "two attempts of one child are live");
    expect(state_.now == stage::open, "a child started while the ledger was not open");
    expect(state_.doomed.empty(), "a child started during a group stop");
    for (const auto& [other, self] : state_.children) {
      if (other >= id) break;
      expect(self.now != phase::queued, "a child started out of order");
      if (self.leads)
        expect(self.now == phase::running || self.now == phase::down || self.stopped_for == motive::final,
               "a child started on top of one that is not ready");
    }
  }

  void check_stop(child_id id) const {
    const bool singled_out =
        event_.child == id && (event_.what == kind::stop || event_.what == kind::restart || event_.what == kind::timer);
    if (singled_out || rules_.pooled) return;
    expect(grouped() || state_.now >= stage::closing, "one_for_one stopped a sibling");
    for (child_id later = id + 1; later < child_count; ++later)
      expect(!after_.alive.at(later), "a child was stopped before one listed after it had ended");
  }

  void check_removal(child_id id) const {
    expect(rules_.pooled || event_.what == kind::remove || before_.children.at(id).restart == restart::temporary,
           "a child was deleted unasked");
  }

  void check_charge(const std::vector<phase_change>& changes) const {
    const auto charges = std::ranges::count(changes, phase::failed, &phase_change::to);
    if (event_.what != kind::ended) return expect(charges == 0, "a charge without an end");
    const ledger::entry& self = before_.children.at(event_.child);
    const bool exempt =
        self.restart == restart::temporary || before_.now != stage::open || self.stopped_for == motive::final;
    if (event_.how == outcome::crashed) {
      expect(charges == (exempt ? 0 : 1), "a crash was not charged exactly once");
      expect(changes.at(0).why == fault::crashed, "a crash was lost");
    } else if (exempt || self.stopped_for == motive::restart) {
      expect(charges == 0, "a stop was charged");
    }
    if (self.stopped_for == motive::final)
      expect(changes.at(0).to == phase::down || changes.at(0).to == phase::gone, "a stopped child did not stay down");
  }

  /// After a verdict to restart, exactly the strategy's range is on its way to a new start.
  void check_range() const {
    for (const auto& [id, self] : before_.children) {
      const bool in_range =
          rules_.strategy == strategy::one_for_all || (rules_.strategy == strategy::rest_for_one && id > event_.child);
      if (in_range && self.now == phase::down)
        expect(state_.children.at(id).now != phase::down, "a stopped child is left out");
      if (self.now != phase::running) continue;
      expect(state_.doomed.contains(id) == (in_range || before_.doomed.contains(id)), "the wrong range is restarted");
      if (in_range) expect(state_.line.contains(id) == (self.restart != restart::temporary), "a sibling is left out");
    }
  }

  void check_state() const {
    if (event_.what == kind::judged && event_.answer <= verdict::later && state_.now == stage::open) check_range();
    std::size_t holding_slots = 0;
    for (const auto& [id, self] : state_.children) {
      expect(is_live(self.now) == after_.alive.at(id), "the ledger is wrong about what is live");
      expect(self.now != phase::queued || state_.line.contains(id), "a queued child is not in line");
      expect(is_live(self.now) || !state_.doomed.contains(id), "a doomed child is not live");
      expect(self.in_line == state_.line.contains(id), "a child is wrong about being in line");
      holding_slots += self.now == phase::queued ? 0 : 1;
    }
    expect(holding_slots <= rules_.slots, "more children hold a slot than there are slots");
    const bool any_alive = std::ranges::count(after_.alive, true) != 0;
    expect(state_.now != stage::closed || !any_alive, "a child outlived the ledger");
  }

  const ledger_rules& rules_;
  const ledger::contents& before_;
  const ledger_event& event_;
  world& after_;
  const ledger::contents& state_;
};

/// The next thing that happens if nobody calls, nothing crashes, and children do as they are asked.
std::optional<ledger_event> quiet_event(const ledger::contents& state, const ledger_rules& rules) {
  if (state.now == stage::unopened) return ledger_event{.what = kind::open};
  for (const auto& [id, self] : state.children) {
    ledger_event event{.what = kind::ended, .child = id, .incarnation = self.incarnation, .how = outcome::cancelled};
    if (state.on_trial != ledger::nobody) return ledger_event{.what = kind::judged, .child = state.on_trial};
    if (is_stopping(self.now) || (rules.pooled && is_live(self.now))) return event;
    event.what = self.now == phase::delayed ? kind::timer : kind::ready;
    if (self.now == phase::delayed || self.now == phase::starting) return event;
  }
  return std::nullopt;
}

bool settles(ledger book, const ledger_rules& rules) {
  std::vector<phase_change> changes;
  for (int steps = 0; steps < 20; ++steps) {
    const auto& state = book.state();
    const auto event = quiet_event(state, rules);
    if (!event) return state.line.empty() && state.doomed.empty() && state.now != stage::closing;
    book.apply(*event, changes);
  }
  return false;
}

bool ignores_old_attempts(ledger book) {
  if (book.state().on_trial != ledger::nobody) return true;
  std::vector<phase_change> changes;
  for (child_id id = 0; id < child_count; ++id) {
    const auto found = book.state().children.find(id);
    const bool live = found != book.state().children.end() && is_live(found->second.now);
    const std::uint64_t old = live ? found->second.incarnation - 1 : 1;
    for (const kind what : {kind::ready, kind::ended})
      book.apply({.what = what, .child = id, .incarnation = old, .how = outcome::crashed}, changes);
  }
  return changes.empty();
}

std::string spell(const ledger_event& event) {
  static constexpr std::array names{"add",  "open",    "ready",  "ended",     "timer", "judged",
                                    "stop", "restart", "remove", "shut_down", "kill"};
  const int detail = event.what == kind::judged ? static_cast<int>(event.answer) : static_cast<int>(event.how);
  return names.at(static_cast<std::size_t>(event.what)) + ('(' + std::to_string(event.child)) + ',' +
         std::to_string(detail) + ") ";
}

/// Visits every state, and gives their number. A broken invariant fails with the shortest way to it.
std::size_t walk(const ledger_rules& rules, const cast& members) {
  struct origin {
    std::uint64_t key;
    ledger_event event;
  };
  std::deque<world> frontier{world{ledger(rules)}};
  const std::uint64_t first = key_of(frontier.front());
  std::unordered_map<std::uint64_t, origin> seen{{first, {}}};
  std::vector<phase_change> changes;
  world after;
  for (; !frontier.empty(); frontier.pop_front()) {
    const world& before = frontier.front();
    for (const ledger_event& event : possible_events(before, members, rules)) {
      try {
        after = before;
        after.added += event.what == kind::add ? 1 : 0;
        changes.clear();
        after.book.apply(event, changes);
        referee(rules, before, event, after).check(changes);
        if (!seen.try_emplace(key_of(after), origin{key_of(before), event}).second) continue;
        if (!settles(after.book, rules)) throw std::runtime_error("the ledger cannot settle");
        if (!ignores_old_attempts(after.book)) throw std::runtime_error("an old attempt marked its successor");
        frontier.push_back(after);
      } catch (const std::exception& error) {
        std::string path = spell(event);
        for (auto key = key_of(before); key != first; key = seen.at(key).key) path.insert(0, spell(seen.at(key).event));
        FAIL(error.what() << " after " << path);
      }
    }
  }
  return seen.size();
}

/// Numbers 0 to 26 give every mixture of restart kinds, with `awaits_ready` varied among them.
cast cast_number(unsigned number) {
  cast members{};
  unsigned kinds = number;
  for (unsigned id = 0; id < child_count; ++id, kinds /= 3)
    members.at(id) = {static_cast<restart>(kinds % 3), ((number >> id) & 1U) == 0};
  return members;
}

}  // namespace

TEST_CASE("every order of events keeps a supervisor's invariants") {
  for (const strategy chosen : {strategy::one_for_one, strategy::one_for_all, strategy::rest_for_one}) {
    for (unsigned number = 0; number < 27; ++number) {
      INFO("strategy " << static_cast<int>(chosen) << ", cast " << number);
      CHECK(walk({.strategy = chosen, .until_done = number % 5 == 4}, cast_number(number)) > 200);
    }
  }
}

TEST_CASE("every order of events keeps a work group's invariants") {
  const cast members{{{restart::transient, false}, {restart::temporary, false}, {restart::transient, false}}};
  for (const std::size_t slots : {1, 2, 3}) CHECK(walk({.pooled = true, .slots = slots}, members) > 50);
}

TEST_CASE("the ledger rejects what cannot happen") {
  ledger book;
  std::vector<phase_change> changes;
  book.apply(adding(cast_number(0), 0), changes);
  book.apply({.what = kind::open}, changes);
  book.apply({.what = kind::ready, .incarnation = 1}, changes);
  for (const kind what : {kind::add, kind::open, kind::timer, kind::judged, kind::remove})
    CHECK_THROWS_AS(book.apply({.what = what}, changes), std::logic_error);
  CHECK_THROWS_AS(book.apply({.what = kind::stop, .child = 7}, changes), std::logic_error);
  CHECK(book.state().children.at(0).now == phase::running);
}
