#include "support/test.hpp"
#include "workloads.hpp"

namespace weft::stress {
namespace {

/// Runs the programs of the seeds from 1 to `count`, with the runtime options of `setting`.
void check_programs(findings& found, runtime_options setting, workload program, std::uint64_t count, bool simulated) {
  setting.on_report = found.sink();
  const runtime rt(setting);
  for (std::uint64_t seed = 1; seed <= count; ++seed) {
    program([&](const root& body) { simulated ? simulate(seed, body, setting) : rt.run(body); }, found, seed);
    INFO("seed " << seed << (simulated ? ", simulated" : ""));
    INFO(found.violation());
    REQUIRE(found.violation().empty());
  }
  CHECK(found.crashes.get() > 0);
}

BEHAVIOUR("random programs end every task, deliver every failure once and lose no item") {
  findings found;
  check_programs(found, options, run_random_program, 150, GENERATE(false, true));
  CHECK(found.tasks.get() > 0);
  CHECK(found.items.get() > 0);
}

BEHAVIOUR("random supervision trees leave no child behind, and report every failure and dropped errand once") {
  findings found;
  check_programs(found, options, run_supervision_tree, 60, GENERATE(false, true));
  CHECK(found.restarts.get() > 0);
  CHECK(found.dropped.get() > 0);
}

BEHAVIOUR("random echo traffic loses no byte to a deadline") {
  findings found;
  check_programs(found, options, run_echo_traffic, 10, false);
  CHECK(found.bytes.get() > 0);
}

TEST_CASE("the books of a random program notice what is lost or doubled") {
  const auto violation_after = [](void (*mistake)(audit&)) {
    findings found;
    audit books(found);
    mistake(books);
    books.close();
    return found.violation();
  };
  CHECK(violation_after([](audit& books) { item(books).consume(); }).empty());
  CHECK(violation_after([](audit& books) { const item dropped(books); }) == "an item was lost");
  CHECK(violation_after([](audit& books) {
          const item twice(books);
          twice.consume();
          twice.consume();
        }) == "an item was doubled");
  CHECK(violation_after([](audit& books) { books.found.dropped.add(); }) ==
        "1 errands were dropped, but 0 were reported");
  CHECK(violation_after([](audit& books) { test::thrown_by<planted>([&] { books.crash(); }); }) ==
        "a failure was neither thrown nor reported");
}

}  // namespace
}  // namespace weft::stress
