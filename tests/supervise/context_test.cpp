// Where supervised tasks run and what they inherit, and what their callers' cancellation does.

#include <weft/weft.hpp>

#include "harness.hpp"

using namespace weft;
using namespace weft::test;

namespace {

using thread_ids = channel<std::thread::id>;

constinit const task_local<int> request;

void tell_thread(const thread_ids& ids) { ids.try_send(std::this_thread::get_id()); }

struct idle {
  static void handle(fiber& /*f*/, int /*message*/) {}
};

}  // namespace

BEHAVIOUR("a sync child runs where compute would") {
  run([&](fiber& f) {
    const thread_ids ids(1);
    supervise_until_done(f, {child("sync", tell_thread, ids).restart(restart::temporary)});
    CHECK((ids.recv(f) == std::this_thread::get_id()) == !parallel);
  });
}

BEHAVIOUR("a group's pausing task runs on another thread while its owner's is held, or else on the caller's") {
  run([&](fiber& f) {
    const thread_ids ids(1);
    work_group(f, {.max_running = 1}).spawn([](fiber& /*own*/, const thread_ids& into) { tell_thread(into); }, ids);
    if (threads > 1) block_until([&] { return ids.size() == 1; });
    CHECK((ids.recv(f) == std::this_thread::get_id()) == (threads == 1));
  });
}

BEHAVIOUR("every attempt of a child inherits its supervisor's task-local values") {
  run([&](fiber& f) {
    const journal log;
    const auto look = [](const journal& notes) { notes.add(std::to_string(request.value_or(0))), explode(); };
    const child_spec spec = child("a", look, log).policy(backoff{.max_restarts = 1});
    CHECK_THROWS_AS(request.with(7, [&] { supervise(f, {spec}); }), escalated);
    CHECK(log.take() == "7 7");
  });
  CHECK(reports.take(report_kind::give_up).size() == 1);
}

BEHAVIOUR("every supervising call that can pause throws when cancelled, and does nothing") {
  explore([](fiber& f) {
    const journal log;
    const auto note = [](const journal& notes) { notes.add("ran"); };
    const child_spec noting_child = child("new", note, log).restart(restart::transient);
    const work_group group(f, {.max_running = 1});
    const address<idle> mail(1);
    const supervisor sup({puppet("up", log).spec(), puppet("down", {}).spec()});
    const std::vector<std::function<void()>> calls{
        [&] { supervise(f, {noting_child}); },
        [&] { supervise_until_done(f, {}); },
        [&] { sup.start_child(f, noting_child); },
        [&] { sup.stop_child(f, "up"); },
        [&] { sup.restart_child(f, "up"); },
        [&] { sup.delete_child(f, "down"); },
        [&] { sup.monitor("down").wait(f); },
        [&] { retry(f, backoff{}, [&] { note(log); }); },
        [&] { until_stop(f, [&] { note(log); }); },
        [&] { wait_for_stop(f); },
        [&] { group.spawn_wait(f, note, log); },
        [&] { group.flush(f); },
        [&] { mail.send(f, 1); },
        [&] { mail.call(f, 1); },
    };
    while_running(f, sup, [&] {
      CHECK(log.take(f, 1) == "+up");
      sup.stop_child(f, "down");
      std::stop_source source;
      source.request_stop();
      for (std::size_t index = 0; index < calls.size(); ++index) {
        CAPTURE(index);
        CHECK_THROWS_AS(with_stop_token(source.get_token(), calls[index]), cancelled);
        sleep_for(f, 1s);
        CHECK(log.take().empty());
      }
      CHECK(sup.snapshot().size() == 2);
      CHECK(mail.try_send(1));
    });
  });
}
