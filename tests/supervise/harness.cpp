#include "harness.hpp"

#include <boost/algorithm/string/join.hpp>

namespace weft::test {
namespace {

void obey(fiber& f, const puppet& self, bool ends_slowly) {
  self.log.add('+' + self.name);
  const auto farewell = finally([&] {
    if (ends_slowly) self.slow_end.recv(f);
    self.log.add('-' + self.name);
  });
  if (self.orders.recv(f) == puppet::order::crash) explode();
}

}  // namespace

void journal::add(const std::string& entry) const {
  entries_.write([&](std::vector<std::string>& all) { all.push_back(entry); });
}

std::string journal::take() const {
  return boost::join(entries_.write([](std::vector<std::string>& all) { return std::exchange(all, {}); }), " ");
}

std::string journal::take(fiber& f, std::size_t count) const {
  pause_until(f, [&] { return entries_.read([](const auto& all) { return all.size(); }) >= count; });
  return take();
}

child_spec puppet::spec() const { return child(name, obey, *this, false); }

child_spec puppet::slow_spec() const { return child(name, obey, *this, true); }

restart_policy noting(const journal& log, next answer) {
  return [=](const failures& history) {
    log.add('?' + std::to_string(history.consecutive));
    return answer;
  };
}

restart_policy always(next answer) {
  return [=](const failures& /*history*/) { return answer; };
}

void explode() { throw std::runtime_error("boom"); }

child_status status_of(const supervisor& sup, const std::string& name) {
  const std::vector<child_status> children = sup.snapshot();
  const auto found = std::ranges::find(children, name, &child_status::name);
  if (found == children.end()) throw std::logic_error(name + " is not listed");
  return *found;
}

void await_state(fiber& f, const supervisor& sup, const std::string& name, child_state state) {
  pause_until(f, [&] { return status_of(sup, name).state == state; });
}

void while_running(fiber& f, const supervisor& sup, const std::function<void()>& body) {
  with_scope(f, [&](scope& s) {
    s.spawn_background([&](fiber& own) { sup.run(own); });
    body();
  });
}

void everywhere(const fixture& setting, const std::function<void(fiber&)>& root) {
  setting.run(root);
  // A simulation has one thread whatever it is told, so one setting of each kind gets all the seeds.
  if (setting.threads == 1) setting.explore(root, 50);
}

clock::duration time_of(const std::function<void()>& body) {
  const clock::time_point start = clock::now();
  body();
  return clock::now() - start;
}

}  // namespace weft::test
