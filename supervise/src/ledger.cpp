#include "ledger.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <stdexcept>
#include <string>
#include <utility>

namespace weft::detail {
namespace {

template <class... Phases>
constexpr bool any_of(phase value, Phases... allowed) noexcept {
  return ((value == allowed) || ...);
}

/// Every transition there is.
constexpr bool is_declared(phase from, phase to) noexcept {
  using enum phase;
  const bool ends = any_of(to, failed, queued, down, gone);
  switch (from) {
    case down: return any_of(to, queued, gone);
    case queued: return any_of(to, starting, down, gone);
    case delayed: return any_of(to, queued, down, gone);
    case failed: return any_of(to, queued, delayed, down, gone);
    case starting: return ends || any_of(to, running, asked, killed);
    case running: return ends || any_of(to, asked, killed);
    case asked: return ends || any_of(to, cancelled, killed);
    case cancelled: return ends || any_of(to, overdue, killed);
    case overdue: return ends || to == killed;
    case killed: return any_of(to, lingering, down, gone);
    case lingering: return any_of(to, down, gone);
    case gone: return false;
  }
  return false;
}

void require(bool holds, const char* problem) {
  if (!holds) throw std::logic_error(std::string("weft: the ledger rejects ") + problem);
}

/// Returns whether `id` was there. It is nearly always at one end, which needs no search.
bool take_out(std::set<child_id>& ids, child_id id) {
  if (ids.empty()) return false;
  const auto at = *ids.begin() == id ? ids.begin() : *ids.rbegin() == id ? std::prev(ids.end()) : ids.find(id);
  if (at == ids.end()) return false;
  ids.erase(at);
  return true;
}

}  // namespace

/// The application of one event.
class ledger::step {
 public:
  step(ledger& book, std::vector<phase_change>& changes)
      : book_(book), rules_(book.rules_), state_(book.state_), changes_(changes) {}

  void apply(const ledger_event& event) {
    using enum ledger_event::kind;
    require((event.what == judged) == (state_.on_trial != nobody), "an event out of turn with a verdict");
    const bool is_news = event.what == ready || event.what == ended;
    child* const sender = is_news ? live_sender(event) : nullptr;
    if (is_news && sender == nullptr) return;
    switch (event.what) {
      case add: on_add(event); break;
      case open: on_open(); break;
      case ready: on_ready(*sender); break;
      case ended: on_end(*sender, event.how); break;
      case timer: on_timer(listed(event.child)); break;
      case judged: on_verdict(listed(event.child), event.answer); break;
      case stop: on_stop(listed(event.child)); break;
      case restart: on_restart(listed(event.child)); break;
      case remove: on_remove(listed(event.child)); break;
      case shut_down: close(); break;
      case kill: on_kill(); break;
    }
    if (state_.on_trial == nobody) advance();
  }

 private:
  using child = std::pair<const child_id, entry>;

  /// The one place where a child changes phase. After a move to `gone`, `subject` no longer exists.
  void move(child& subject, phase to, fault why = fault::none) {
    auto& [id, self] = subject;
    require(is_declared(self.now, to), "an undeclared transition");
    changes_.push_back({id, self.tag, self.now, to, why, why != fault::none && is_final(self)});
    tally(self, std::minus{});
    self.now = to;
    tally(self, std::plus{});
    if (!is_stopping(to)) self.stopped_for = motive::none;
    if (to != phase::gone) return;
    book_.finger_.reset();
    state_.children.erase(child_id{id});
  }

  void tally(const entry& self, auto adjust) {
    const bool unfinished = self.restart != restart::permanent && !any_of(self.now, phase::down, phase::gone);
    state_.live = adjust(state_.live, is_live(self.now));
    state_.delayed = adjust(state_.delayed, self.now == phase::delayed);
    state_.unfinished = adjust(state_.unfinished, unfinished);
  }

  child& listed(child_id id) {
    child* const found = book_.finger_.find(state_.children, id);
    require(found != nullptr, "an unknown child");
    return *found;
  }

  [[nodiscard]] bool is_grouped() const { return rules_.strategy != strategy::one_for_one; }
  [[nodiscard]] bool is_closing() const { return state_.now >= stage::closing; }
  [[nodiscard]] bool is_final(const entry& self) const { return is_closing() || self.stopped_for == motive::final; }

  void on_add(const ledger_event& event) {
    require(!is_closing(), "a new child while closing");
    require(state_.children.empty() || state_.children.rbegin()->first < event.child, "a child out of order");
    const entry added{.restart = event.restart,
                      .awaits_ready = event.awaits_ready,
                      .leads = is_grouped() || state_.now == stage::unopened,
                      .incarnation = event.incarnation,
                      .tag = event.tag};
    enqueue(*state_.children.emplace_hint(state_.children.end(), event.child, added));
  }

  void on_open() {
    require(state_.now == stage::unopened, "a second opening");
    state_.now = stage::open;
  }

  /// The child whose live attempt `event` comes from, or null.
  [[nodiscard]] child* live_sender(const ledger_event& event) {
    child* const found = book_.finger_.find(state_.children, event.child);
    return found != nullptr && is_live(found->second.now) && found->second.incarnation == event.incarnation ? found
                                                                                                            : nullptr;
  }

  void on_ready(child& subject) {
    if (subject.second.now != phase::starting) return;
    if (!state_.doomed.contains(subject.first)) leave_line(subject);
    move(subject, phase::running);
  }

  static fault fault_of(const entry& self, outcome how) {
    if (how == outcome::crashed) return fault::crashed;
    if (self.stopped_for == motive::late) return fault::late;
    if (how == outcome::cancelled || is_stopping(self.now)) return fault::none;
    if (self.now == phase::starting && self.awaits_ready) return fault::returned_unready;
    return self.restart == restart::permanent ? fault::returned : fault::none;
  }

  void on_end(child& subject, outcome how) {
    auto& [id, self] = subject;
    const bool was_doomed = take_out(state_.doomed, id);
    const fault why = fault_of(self, how);
    const bool may_restart = self.restart != restart::temporary && !is_final(self);
    if (may_restart && why != fault::none) {
      if (!self.awaits_ready && !is_grouped()) leave_line(subject);
      state_.on_trial = id;
      move(subject, phase::failed, why);
    } else if (may_restart && (was_doomed || is_stopping(self.now))) {
      enqueue(subject);
    } else {
      retire(subject, why);
    }
  }

  void on_timer(child& subject) {
    switch (subject.second.now) {
      case phase::delayed: return enqueue(subject);
      case phase::starting: return ask(subject, motive::late);
      case phase::asked: return move(subject, phase::cancelled);
      case phase::cancelled: return move(subject, phase::overdue);
      case phase::killed: return move(subject, phase::lingering);
      default: return require(false, "a timer in a phase that has none");
    }
  }

  void on_verdict(child& subject, verdict answer) {
    require(subject.first == state_.on_trial, "a verdict on a child that has not failed");
    state_.on_trial = nobody;
    if (answer == verdict::escalate) return close();
    if (answer == verdict::abandon) return retire(subject);
    if (is_grouped()) {
      join_line(subject);
      sweep_from(rules_.strategy == strategy::one_for_all ? 0 : subject.first);
    }
    answer == verdict::now ? enqueue(subject) : move(subject, phase::delayed);
  }

  /// Draws the children from `first` on into a group restart.
  void sweep_from(child_id first) {
    auto& children = state_.children;
    for (auto at = children.lower_bound(first); at != children.end() && at->first < state_.swept_from; ++at) {
      auto& [id, self] = *at;
      if (self.now == phase::down) enqueue(*at);
      if (!is_live(self.now)) continue;
      state_.doomed.insert(state_.doomed.end(), id);
      if (self.restart != restart::temporary && !is_final(self)) join_line(*at);
    }
    state_.swept_from = std::min(state_.swept_from, first);
  }

  void on_stop(child& subject) {
    if (!is_live(subject.second.now)) return retire(subject);
    leave_line(subject);
    ask(subject, motive::final);
  }

  void on_restart(child& subject) {
    const entry& self = subject.second;
    require(!is_closing() && self.restart != restart::temporary, "a restart that is not allowed");
    if (!is_live(self.now)) return enqueue(subject);
    if (is_grouped()) join_line(subject);
    if (self.stopped_for != motive::late) ask(subject, motive::restart);
  }

  void on_remove(child& subject) {
    require(subject.second.now == phase::down, "the removal of a child that is not down");
    move(subject, phase::gone);
  }

  void on_kill() {
    close();
    for (child& subject : state_.children)
      if (is_live(subject.second.now) && subject.second.now < phase::killed) move(subject, phase::killed);
  }

  void close() {
    if (is_closing()) return;
    state_.now = stage::closing;
    state_.line.clear();
    for (auto at = state_.children.begin(); at != state_.children.end();) {
      child& subject = *at++;
      subject.second.in_line = false;
      if (!is_live(subject.second.now))
        retire(subject);
      else if (rules_.pooled)
        ask(subject, motive::final);
      else
        state_.doomed.insert(state_.doomed.end(), subject.first);
    }
  }

  void ask(child& subject, motive reason) {
    if (!is_stopping(subject.second.now)) move(subject, phase::asked);
    subject.second.stopped_for = reason;
  }

  void enqueue(child& subject) {
    join_line(subject);
    if (subject.second.now != phase::queued) move(subject, phase::queued);
  }

  void join_line(child& subject) {
    if (!std::exchange(subject.second.in_line, true)) state_.line.insert(state_.line.end(), subject.first);
  }

  void leave_line(child& subject) {
    if (std::exchange(subject.second.in_line, false)) take_out(state_.line, subject.first);
    subject.second.leads = is_grouped();
  }

  void retire(child& subject, fault why = fault::none) {
    leave_line(subject);
    // A further crash must find this child again.
    if (subject.second.restart != restart::temporary) state_.swept_from = nobody;
    if (rules_.pooled || subject.second.restart == restart::temporary)
      move(subject, phase::gone, why);
    else if (subject.second.now != phase::down)
      move(subject, phase::down, why);
  }

  /// Does whatever has become due.
  void advance() {
    if (state_.line.empty()) state_.swept_from = nobody;
    if (state_.now == stage::open) {
      bool started = false;
      while (start_next()) started = true;
      if (started) state_.swept_from = nobody;
      if (rules_.until_done && state_.unfinished == 0 && !started && (state_.line.empty() || book_.stalled())) close();
    }
    if (!state_.doomed.empty()) {
      child& last = listed(*state_.doomed.rbegin());
      if (!is_stopping(last.second.now)) ask(last, motive::restart);
    }
    if (state_.now == stage::closing && state_.live == 0) state_.now = stage::closed;
  }

  bool start_next() {
    if (state_.line.empty() || state_.children.size() - state_.line.size() >= rules_.slots) return false;
    if (book_.is_held_back()) return false;
    child& first = listed(*state_.line.begin());
    if (first.second.now != phase::queued) return false;
    ++first.second.incarnation;
    if (!first.second.leads) leave_line(first);
    move(first, phase::starting);
    return true;
  }

  ledger& book_;
  const ledger_rules& rules_;
  contents& state_;
  std::vector<phase_change>& changes_;
};

void ledger::apply(const ledger_event& event, std::vector<phase_change>& changes) { step(*this, changes).apply(event); }

bool ledger::is_held_back() const noexcept {
  return !state_.doomed.empty() || (rules_.strategy == strategy::one_for_all && state_.delayed != 0);
}

bool ledger::stalled() const {
  if (state_.line.empty()) return false;
  if (is_held_back()) return true;
  return !any_of(state_.children.at(*state_.line.begin()).now, phase::queued, phase::starting);
}

}  // namespace weft::detail
