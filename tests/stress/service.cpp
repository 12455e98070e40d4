// Draws a supervision tree, and meddles with it while it runs.

#include "service.hpp"

#include <array>

#include <weft/tasks.hpp>

#include "workloads.hpp"

namespace weft::stress {
namespace {

constexpr int deepest = 3;

constexpr int most_restarts = 12;

void draw_settings(node& child, dice& chance) {
  // One that soon returns would be restarted for as long as its policy lasts, and hide the rest.
  const bool returns = child.kind == role::sync || child.runs_until_done;
  const restart kind = chance.one_in(8)              ? restart::temporary
                       : returns || chance.one_in(3) ? restart::transient
                                                     : restart::permanent;
  child_spec& spec = child.spec.emplace(spec_for(child)).restart(kind).policy(draw_policy(chance));
  child.has_grace = chance.one_in(3);
  if (child.has_grace) spec.grace(chance.moment());
  if (!returns && chance.one_in(4)) spec.awaits_ready(chance.moment() * 8);
  if (chance.one_in(8)) spec.stop_timeout(chance.moment());
}

void check_event(service& tree, const child_event& event) {
  if (event.state != child_state::running) return;
  const std::uint64_t before = std::exchange(tree.nodes[std::stoul(event.name)].last_incarnation, event.incarnation);
  tree.whole.books.require(before < event.incarnation, "a child had one incarnation number twice");
}

node& draw_node(service& tree, node* parent, role kind, int depth, dice& chance) {
  node& made = tree.nodes.emplace_back(tree, parent, kind, std::to_string(tree.nodes.size()), chance);
  if (kind != role::subtree) return made;
  constexpr std::array roles{role::pausing, role::pausing, role::sync, role::actor, role::group_owner};
  std::vector<child_spec> listed;
  for (int count = chance.between(1, 5); count != 0; --count) {
    const role below = depth < deepest && chance.one_in(4) ? role::subtree : chance.pick(roles);
    node& child = *made.children.emplace_back(&draw_node(tree, &made, below, depth + 1, chance));
    draw_settings(child, chance);
    if (!chance.one_in(8)) listed.push_back(child.spec.value());
  }
  made.runs_until_done = chance.one_in(8);
  made.keeper = supervisor(
      std::move(listed),
      {.strategy = chance.pick(std::array{strategy::one_for_one, strategy::one_for_all, strategy::rest_for_one}),
       .intensity = chance.one_in(4) ? intensity{chance.between(0, most_restarts), chance.moment() * 4} : intensity{},
       .on_event = [&tree](const child_event& event) { check_event(tree, event); }});
  return made;
}

void stop(fiber& f, const supervisor& keeper, const node& child) {
  const std::int64_t begun = child.begun.get();
  keeper.stop_child(f, child.name);
  child.tree.whole.books.require(child.ended.get() >= begun, "stop_child returned while the child ran");
}

void make_request(fiber& f, const node& child, dice& chance) {
  const supervisor& keeper = child.parent->keeper;
  try {
    switch (chance.between(0, 7)) {
      case 0: return stop(f, keeper, child);
      case 1: stop(f, keeper, child), keeper.delete_child(f, child.name); [[fallthrough]];
      case 2: keeper.start_child(f, child.spec.value()); return;
      case 3: keeper.monitor(child.name).wait(f); return;
      case 4:
        return child.tree.whole.books.require(keeper.snapshot().size() <= child.parent->children.size(),
                                              "a child was listed twice");
      default: return keeper.restart_child(f, child.name);
    }
  } catch (const usage_error&) {  // NOLINT(bugprone-empty-catch): a blind request may not suit the child's state
  }
}

void kill(node& top) {
  top.tree.was_killed = true;
  top.keeper.kill();
}

void meddle(fiber& f, service& tree, int number, dice& chance) {
  node& child = tree.nodes[chance.between(1, static_cast<int>(tree.nodes.size()) - 1)];
  // Mail for an actor that no supervisor ever starts is nobody's to report.
  if (child.kind == role::actor && child.begun.get() != 0 && !chance.one_in(8)) {
    for (int each = 0; each < 4; ++each) send_mail(f, child, (4 * number) + each, {tree.whole, chance.next(), 4});
  } else if (child.kind == role::subtree && chance.one_in(16)) {
    kill(child);
  } else if (chance.one_in(2)) {
    make_request(f, child, chance);
  } else {
    sleep_for(f, chance.moment());
  }
}

void within(timespan limit, const std::function<void()>& body) {
  try {
    timeout(limit, body);
  } catch (const timed_out&) {  // NOLINT(bugprone-empty-catch): cutting it short is the aim
  }
}

void run_service(fiber& f, service& tree, dice chance) {
  node& top = tree.nodes.front();
  const timespan lifetime = chance.one_in(4) ? chance.moment() * 16 : timespan(unlimited);
  with_scope(f, [&](scope& s) {
    const task<void> running = s.spawn([&](fiber& own) { within(lifetime, [&] { run_subtree(own, &top); }); });
    for (int number = 0, count = chance.between(0, 60); number < count && !running.done(); ++number)
      within(chance.moment() * 4, [&] { meddle(f, tree, number, chance); });
    chance.one_in(3) ? kill(top) : running.cancel();
  });
}

}  // namespace

backoff draw_policy(dice& chance) {
  return {.first_at_once = chance.one_in(2),
          .initial = chance.one_in(2) ? chance.moment() : timespan(),
          .ceiling = chance.moment(),
          .max_restarts = chance.between(0, most_restarts)};
}

void run_supervision_tree(const runner& run, findings& found, std::uint64_t seed) {
  dice chance(seed);
  service tree(found, chance);
  draw_node(tree, nullptr, role::subtree, 1, chance);
  run_audited(run, tree.whole, [&](fiber& f) { run_service(f, tree, chance); });
}

}  // namespace weft::stress
