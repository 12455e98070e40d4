// The steps that start tasks.

#include <optional>
#include <vector>

#include <weft/tasks.hpp>

#include "steps.hpp"

namespace weft::stress {
namespace {

constexpr int answer = 42;

/// Checks, on every way out of a block, that the tasks started in it have ended.
class owner {
 public:
  explicit owner(audit& books) noexcept : books_(books) {}
  owner(const owner&) = delete;
  owner& operator=(const owner&) = delete;
  ~owner() { books_.require(alive_.get() == 0, "a task outlived its scope"); }

  [[nodiscard]] capture lend() noexcept { return {books_, alive_}; }

 private:
  audit& books_;
  counter alive_;
};

auto sync_task(part work, capture held) {
  return [work, held = std::move(held)] { return perform(work, nullptr), answer; };
}

auto pausing_task(part work, capture held) {
  return [work, held = std::move(held)](fiber& f) { return perform(work, &f), answer; };
}

void await(part& self, const task<int>& started, fiber* f) {
  try {
    const std::optional<int> result = f == nullptr     ? started.join()
                                      : self.one_in(2) ? started.join(*f)
                                                       : started.join_for(*f, self.moment());
    self.books().require(!result || (result == answer && started.done()), "a join returned too soon");
  } catch (const task_cancelled&) {
    self.books().require(started.done(), "a join gave up on a task that had not ended");
  }
}

task<int> start_in(sync_scope& s, part work, owner& tasks, fiber* /*f*/) {
  if (!work.one_in(4)) return s.spawn(sync_task(work, tasks.lend()));
  return s.spawn([&s, &tasks, work, held = tasks.lend()]() mutable {
    start_in(s, work.share(1), tasks, nullptr);
    return answer;
  });
}

task<int> start_in(scope& s, part work, owner& tasks, fiber* f) {
  switch (work.between(0, 7)) {
    case 0:
    case 1: return start_in(static_cast<sync_scope&>(s), work, tasks, f);
    case 2: return s.spawn(named("named"), pausing_task(work, tasks.lend()));
    case 3:
      // A pausing task that a pool thread starts.
      return s.spawn([&s, &tasks, work, held = tasks.lend()]() mutable {
        start_in(s, work.share(1), tasks, nullptr);
        return answer;
      });
    case 4: s.spawn_background(pausing_task(work.with_doom(true), tasks.lend())); return {};
    case 5:
      if (f != nullptr) return s.spawn_wait(*f, pausing_task(work, tasks.lend()));
      [[fallthrough]];
    default: return s.spawn(pausing_task(work, tasks.lend()));
  }
}

template <class Scope>
void fill_scope(part& self, Scope& s, owner& tasks, on_crash rule, fiber* f) {
  const int count = self.between(1, 5);
  std::vector<task<int>> started;
  for (int index = 0; index < count; ++index) {
    if (const task<int> one = start_in(s, self.share(count + 1), tasks, f)) started.push_back(one);
  }
  if (self.one_in(2)) perform(self.share(count + 1), f);
  if (self.one_in(8)) s.cancel();
  for (const task<int>& each : started) {
    if (self.one_in(6)) each.cancel();
    try {
      if (self.one_in(3)) await(self, each, f);
    } catch (const crashed&) {
      // The scope answers for this crash too, and must list it once whether or not it is passed on.
      if (rule == on_crash::fail && self.one_in(2)) throw;
    }
  }
}

}  // namespace

void open_scope(part self, fiber* f) {
  const scope_options options{.limit = self.one_in(3) ? quantity(self.between(1, 3)) : unlimited,
                              .on_crash = self.one_in(3) ? on_crash::report : on_crash::fail};
  owner tasks(self.books());
  if (f == nullptr || self.one_in(8)) {
    with_scope(options, [&](sync_scope& s) { fill_scope(self, s, tasks, options.on_crash, nullptr); });
  } else {
    with_scope(*f, options, [&](scope& s) { fill_scope(self, s, tasks, options.on_crash, f); });
  }
}

void spawn_into_run(part self, fiber* f) {
  const bool awaited = f != nullptr && self.one_in(2);
  const part work = self.share(1).with_doom(!awaited);
  capture held(self.books(), self.whole->spawned_alive);
  const task<int> started =
      self.one_in(3) ? spawn(sync_task(work, std::move(held))) : spawn(pausing_task(work, std::move(held)));
  if (self.one_in(6)) started.cancel();
  if (awaited) await(self, started, f);
}

void run_all(part self, fiber* f) {
  owner tasks(self.books());
  const auto first = pausing_task(self.share(3), tasks.lend());
  const auto second = sync_task(self.share(3), tasks.lend());
  const auto third = pausing_task(self.share(3), tasks.lend());
  self.books().require(all(*f, first, second, third) == std::tuple(answer, answer, answer), "a branch was skipped");
}

void run_race(part self, fiber* f) {
  owner tasks(self.books());
  const auto finite = pausing_task(self.share(3), tasks.lend());
  const auto endless = pausing_task(self.share(3).with_doom(true), tasks.lend());
  const auto computing = sync_task(self.share(3), tasks.lend());
  const int result = self.one_in(2) ? race(*f, endless, finite) : race(*f, finite, endless, computing);
  self.books().require(result == answer, "a race had no winner");
}

void run_pipeline(part self, fiber* f) {
  struct parcel {
    int number;
    part work;
    capture held;
  };
  owner parcels(self.books());
  const int count = self.between(0, 6);
  int made = 0;
  int arrived = 0;
  pipeline(
      *f, self.between(1, 4),
      [&](fiber& /*own*/) {
        return made < count ? std::optional(parcel{made++, self.share(count), parcels.lend()}) : std::nullopt;
      },
      [](parcel each) {
        perform(each.work.share(2), nullptr);
        return each;
      },
      [&](fiber& own, parcel each) {
        each.work.books().require(each.number == arrived++, "a pipeline changed the order of its items");
        perform(each.work.share(2), &own);
      });
  self.books().require(arrived == count, "a pipeline returned before all its items had arrived");
}

}  // namespace weft::stress
