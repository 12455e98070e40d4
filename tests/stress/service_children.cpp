// What the children of a random supervision tree do.

#include <algorithm>
#include <memory>

#include <weft/tasks.hpp>
#include <weft/work_group.hpp>

#include "service.hpp"

namespace weft::stress {
namespace {

constexpr int most_attempts = 200;

void require_at_rest(const node& child, std::string_view violation) {
  child.tree.whole.books.require(child.begun.get() == child.ended.get() && child.group_tasks.get() == 0, violation);
}

/// Lasts as long as one attempt's locals.
class attempt {
 public:
  explicit attempt(node& child) noexcept : child_(child) {
    require_at_rest(child, "two attempts of a child overlapped");
    child.begun.add();
  }
  attempt(const attempt&) = delete;
  attempt& operator=(const attempt&) = delete;
  ~attempt() { child_.ended.add(); }

 private:
  node& child_;
};

/// Takes a few steps, and crashes in one case out of `rarity`.
void toil(part work, fiber* f, int rarity) {
  try {
    if (work.one_in(2)) perform(work.share(1), f);
  } catch (const crashed& crash) {
    // A supervisor's report has the further failures only as text, which the books cannot settle.
    for (const crashed& other : crash.others()) work.books().found.account_for(other.cause());
    std::rethrow_exception(crash.cause());
  }
  if (work.one_in(rarity)) work.books().crash();
}

void run_sync(node* child) {
  const attempt live(*child);
  if (const std::optional<part> work = child->tree.next_work(*child)) toil(*work, nullptr, 2);
}

void run_pausing(fiber& f, node* child) {
  const attempt live(*child);
  std::optional<part> work = child->tree.next_work(*child);
  if (!work) return ready(), wait_for_stop(f);
  toil(work->share(3), &f, 4);
  if (!work->one_in(16)) ready();
  const auto on_the_way_out = finally([&, cleanup = work->share(3)] { toil(cleanup, &f, 16); });
  switch (work->between(0, 7)) {
    case 0: return wait_for_stop(f);
    case 1: return sleep_for(f, unlimited);
    case 2: until_stop(f, [&] { toil(work->share(3).with_doom(true), &f, 2); }); return;
    case 3: return;
    default: yield(f), work->books().crash();
  }
}

struct group_books {
  group_books(node* child, int limit) noexcept : owner(child), slots(limit) {}

  node* owner;
  int slots;
  mutable counter alive;
};

/// A work group's task.
struct chore {
  std::shared_ptr<const group_books> group;
  std::shared_ptr<const errand> task;
  capture held;
};

void do_chore(const chore& given, fiber* f) {
  node& owner = *given.group->owner;
  const auto leave = finally([&] { owner.group_tasks.add(-1); });
  given.task->work.books().require(owner.group_tasks.add() < given.group->slots, "a group ran too many tasks at once");
  given.task->answer();
  if (const std::optional<part> work = owner.tree.next_work(owner)) toil(*work, f, 2);
}

task<void> spawn_chore(fiber& f, const work_group& group, const std::shared_ptr<const group_books>& books, part work) {
  const auto pausing = [](fiber& own, const chore& given) { do_chore(given, &own); };
  const auto sync = [](const chore& given) { do_chore(given, nullptr); };
  const auto task = std::make_shared<const errand>(work);
  chore given{books, task, capture(work.books(), books->alive)};
  try {
    const weft::task<void> spawned = work.one_in(3)   ? group.spawn(sync, std::move(given))
                                     : work.one_in(3) ? group.spawn_wait(f, pausing, std::move(given))
                                                      : group.spawn(pausing, std::move(given));
    if (work.one_in(8)) task->answer(), spawned.cancel();
    return spawned;
  } catch (const cancelled&) {
    task->answer();
    throw;
  }
}

ending ending_of(fiber& f, const task<void>& ended) {
  try {
    ended.join(f);
    return ending::returned;
  } catch (const crashed&) {
    return ending::crashed;
  } catch (const task_cancelled&) {
    return ending::stopped;
  }
}

void run_group_owner(fiber& f, node* child) {
  const attempt live(*child);
  ready();
  std::optional<part> work = child->tree.next_work(*child);
  if (!work) return wait_for_stop(f);
  audit& books = work->books();
  const auto own = std::make_shared<const group_books>(child, work->between(1, 4));
  const work_group group(
      f, {.max_running = own->slots, .policy = work->one_in(4) ? restart_policy() : draw_policy(*work)});
  std::vector<task<void>> spawned;
  for (int count = work->between(1, 8); count != 0; --count)
    spawned.push_back(spawn_chore(f, group, own, work->share(1)));
  if (work->one_in(4)) books.crash();
  const flush_result result = group.flush_for(f, work->one_in(4) ? work->moment() : timespan(unlimited));
  if (!result.flushed) return;
  books.require(std::ranges::all_of(spawned, [](const task<void>& each) { return each.done(); }),
                "a flush returned before a task had ended");
  books.require(own->alive.get() == 0, "a flush returned before a task's arguments were destroyed");
  const auto count = [&](ending how) {
    const auto ended_so = [&](const task<void>& each) { return ending_of(f, each) == how; };
    return static_cast<std::size_t>(std::ranges::count_if(spawned, ended_so));
  };
  // A group that gets no stack to run on cuts its tasks off, and those count as lost too.
  const std::size_t cut_off = books.found.scarce == resource::stacks ? count(ending::stopped) : 0;
  const std::size_t crashes = count(ending::crashed);
  books.require(result.given_up >= crashes && result.given_up <= crashes + cut_off, "a flush miscounted its losses");
}

struct message {
  int number;
  errand task;
};

/// An escalation is a failure like any other, which must be delivered once.
struct counted_escalation : escalated, booked_failure {
  counted_escalation(const escalated& given, audit& books) : escalated(given), booked_failure(books) {}
};

}  // namespace

class clerk {
 public:
  clerk(fiber& f, node* child) : child_(*child), live_(*child) {
    if (const std::optional<part> work = child->tree.next_work(*child)) toil(*work, &f, 4);
  }

  int handle(fiber& f, const message& mail) {
    audit& books = mail.task.work.books();
    books.require(std::exchange(child_.last_message, mail.number) < mail.number, "mail came twice or out of order");
    try {
      toil(mail.task.work, &f, 3);
    } catch (const cancelled&) {
      books.require(child_.has_grace || child_.tree.was_killed, "a stop cut a handler short");
      throw;
    } catch (...) {
      mail.task.answer();
      throw;
    }
    mail.task.answer();
    return mail.number;
  }

 private:
  node& child_;
  attempt live_;
};

std::optional<part> service::next_work(const node& child) {
  const std::int64_t number = attempts.add();
  if (number >= most_attempts) return std::nullopt;
  return part(whole, child.seed + number, 6);
}

void send_mail(fiber& f, node& actor, int number, part work) {
  audit& books = work.books();
  message mail{number, errand(work.share(1))};
  // What was not moved from was not sent.
  const auto keep = finally([&] { mail.task.answer(); });
  // NOLINTBEGIN(bugprone-use-after-move)
  try {
    if (work.one_in(3)) {
      const bool sent = actor.mail.try_send(std::move(mail));
      books.require(sent == mail.task.was_moved_from(), "try_send misreported what it did");
    } else if (work.one_in(2)) {
      actor.mail.send(f, std::move(mail));
    } else {
      books.require(actor.mail.call(f, std::move(mail)) == number, "a call got another's reply");
    }
  } catch (const crashed&) {
    books.require(mail.task.was_moved_from(), "a sender got the crash of another's message");
  } catch (const actor_stopped&) {  // NOLINT(bugprone-empty-catch): the errand keeps the books
  }
  // NOLINTEND(bugprone-use-after-move)
}

void run_subtree(fiber& f, node* top) {
  const attempt live(*top);
  const auto afterwards = finally([&] {
    for (const node* child : top->children) require_at_rest(*child, "a child outlived its supervisor");
  });
  try {
    top->runs_until_done ? top->keeper.run_until_done(f) : top->keeper.run(f);
  } catch (const escalated& given_up) {
    if (!top->tree.next_work(*top)) throw;
    throw counted_escalation(given_up, top->tree.whole.books);
  } catch (const crashed&) {
    // That of a temporary child, which has been reported.
    top->tree.whole.books.require(top->runs_until_done, "a child's crash escaped from its supervisor");
  }
}

child_spec spec_for(node& child) {
  switch (child.kind) {
    case role::sync: return weft::child(child.name, run_sync, unchecked(&child));
    case role::actor: return actor(child.name, child.mail, unchecked(&child));
    case role::group_owner: return weft::child(child.name, run_group_owner, unchecked(&child));
    case role::subtree: return weft::child(child.name, run_subtree, unchecked(&child));
    default: return weft::child(child.name, run_pausing, unchecked(&child));
  }
}

}  // namespace weft::stress
