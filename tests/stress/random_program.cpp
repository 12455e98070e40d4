#include <array>
#include <stop_token>
#include <vector>

#include <weft/join.hpp>
#include <weft/parallel_for.hpp>
#include <weft/tasks.hpp>

#include "steps.hpp"
#include "workloads.hpp"

namespace weft::stress {
namespace {

using step = void (*)(part, fiber*);

void maybe_crash(part self, fiber* /*f*/) {
  if (self.one_in(self.whole->crash_rarity)) self.books().crash();
}

/// Long enough, now and then, for another thread to steal from this one.
void spin(part self, fiber* /*f*/) {
  const auto until = std::chrono::steady_clock::now() + (self.moment() / 4);
  while (std::chrono::steady_clock::now() < until) check_cancel();
}

void look_around(part self, fiber* /*f*/) {
  if (self.one_in(8)) self.books().require(!dump().empty() && metrics().tasks != 0, "a running task was not seen");
}

void pause(part self, fiber* f) {
  if (self.doomed && self.one_in(3)) {
    sleep_for(*f, unlimited);
    self.books().require(false, "an endless sleep returned");
  } else if (self.one_in(2)) {
    yield(*f);
  } else {
    sleep_for(*f, self.moment());
  }
}

void hold_lock(part self, fiber* f) {
  program& whole = *self.whole;
  const auto guard = whole.lock.lock(*f);
  self.books().require(++whole.lock_holders == 1, "two tasks held one lock");
  const auto leave = finally([&] { --whole.lock_holders; });
  pause(self.with_doom(false), f);
}

void fork_two(part self, fiber* /*f*/) {
  const part left = self.share(2);
  const part right = self.share(2);
  const auto [one, two] =
      join([&] { return perform(left, nullptr), 1; }, [&] { return perform(right, nullptr), std::vector{2}; });
  self.books().require(one == 1 && two == std::vector{2}, "a fork's result was wrong");
}

void fork_many(part self, fiber* /*f*/) {
  const int count = self.between(0, 8);
  std::vector<part> parts;
  parts.reserve(count);
  for (int index = 0; index < count; ++index) parts.push_back(self.share(count));
  std::vector<int> visits(count);
  parallel_for(0, count, [&](int index) {
    perform(parts[index], nullptr);
    ++visits[index];
  });
  self.books().require(visits == std::vector<int>(count, 1), "a loop returned without doing each item once");
}

void set_deadline(part self, fiber* f) {
  const auto limit = self.moment();
  const clock::time_point start = clock::now();
  try {
    timeout(limit, [&] { perform(self.share(1).with_doom(true), f); });
  } catch (const timed_out&) {
    self.books().require(clock::now() - start >= limit, "a deadline passed early");
  }
}

void raise_shield(part self, fiber* f) {
  try {
    shield([&] { perform(self.share(1).with_doom(false), f); });
  } catch (const cancelled&) {
    self.books().require(false, "cancellation passed a shield");
  }
}

void clean_up(part self, fiber* f) {
  const auto guard = finally([cleanup = self.share(2).with_doom(false), f] { perform(cleanup, f); });
  perform(self.share(2), f);
}

/// Swallows whatever is thrown, and goes on from inside the handler.
void recover(part self, fiber* f) {
  try {
    perform(self.share(2), f);
  } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): the next cancellation point throws again
  } catch (...) {
    const std::exception_ptr caught = std::current_exception();
    self.books().found.account_for(caught);
    perform(self.share(2), f);
    self.books().require(std::current_exception() == caught, "a task lost the exception that it was handling");
  }
}

void relay_through_stop_token(part self, fiber* f) {
  const std::stop_token token = current_stop_token();
  shield([&] { with_stop_token(token, [&] { perform(self.share(1), f); }); });
}

void delegate(part self, fiber* f) {
  const auto work = [inner = self.share(1)] { perform(inner, nullptr); };
  self.one_in(4) ? blocking(*f, work) : compute(*f, work);
}

constexpr std::array<step, 5> sync_leaves{maybe_crash, maybe_crash, spin, look_around, use_noticeboard};
constexpr std::array<step, 3> pausing_leaves{pause, pause, hold_lock};
constexpr std::array<step, 11> sync_branches{open_scope,
                                             open_scope,
                                             open_scope,
                                             fork_two,
                                             fork_many,
                                             set_deadline,
                                             raise_shield,
                                             clean_up,
                                             recover,
                                             spawn_into_run,
                                             relay_through_stop_token};
constexpr std::array<step, 6> pausing_branches{open_scope, delegate, run_all, run_race, run_pipeline, exchange_items};

step draw_step(part& self, bool may_pause) {
  const bool pausing = may_pause && self.one_in(2);
  if (self.fuel <= 0 || self.one_in(8)) return pausing ? self.pick(pausing_leaves) : self.pick(sync_leaves);
  return pausing ? self.pick(pausing_branches) : self.pick(sync_branches);
}

}  // namespace

void perform(part self, fiber* f) {
  const int steps = self.between(1, 3);
  for (int taken = 0; taken < steps; ++taken) draw_step(self, f != nullptr)(self.share(steps), f);
}

void run_audited(const runner& run, audit& books, const root& body) {
  try {
    run(body);
  } catch (...) {
    books.found.account_for(std::current_exception());
  }
  books.close();
}

void run_audited(const runner& run, program& whole, const root& body) {
  const runner run_and_drain = [&](const root& same) {
    const auto guard = finally([&] { drain(whole.noticeboard); });
    run(same);
  };
  run_audited(run_and_drain, whole.books, body);
}

void run_random_program(const runner& run, findings& found, std::uint64_t seed) {
  dice chance(seed);
  program whole(found, chance);
  const part everything(whole, chance.next(), 1 << chance.between(4, 9));
  run_audited(run, whole, [&](fiber& f) { perform(everything, &f); });
}

}  // namespace weft::stress
