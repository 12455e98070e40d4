#pragma once

// Children that do as a test says, and a record of what they did.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <weft/shared.hpp>
#include <weft/supervisor.hpp>

#include "support/test.hpp"

namespace weft::test {

/// What happened, in order. It is a handle, so that children can take it.
class journal {
 public:
  void add(const std::string& entry) const;
  /// The entries since the last call, with spaces between them.
  [[nodiscard]] std::string take() const;
  /// Pauses until there are `count` entries, and takes them.
  [[nodiscard]] std::string take(fiber& f, std::size_t count) const;

 private:
  shared<std::vector<std::string>> entries_;
};

/// A latch that children can take. Closing it lets every waiter through, for good.
using gate = channel<int>;

/// A child that notes "+name" when it starts and "-name" when it ends, and meanwhile waits for an order.
struct puppet {
  enum class order : std::uint8_t { crash, finish };

  puppet(std::string name, const journal& log) : name(std::move(name)), log(log) {}

  [[nodiscard]] child_spec spec() const;
  /// The same, but every attempt's end waits, shielded, until `slow_end` is closed.
  [[nodiscard]] child_spec slow_spec() const;
  void crash() const { orders.try_send(order::crash); }
  void finish() const { orders.try_send(order::finish); }

  std::string name;
  journal log;
  channel<order> orders{unlimited};
  gate slow_end;
};

/// A policy that always gives `answer`, and notes "?" with the count of consecutive failures.
restart_policy noting(const journal& log, next answer = next::immediate());

/// A policy that always gives `answer`.
restart_policy always(next answer);

/// Throws `std::runtime_error("boom")`.
[[noreturn]] void explode();

[[nodiscard]] child_status status_of(const supervisor& sup, const std::string& name);
void await_state(fiber& f, const supervisor& sup, const std::string& name, child_state state);

/// Runs `sup` beside `body`, and cancels it afterwards.
void while_running(fiber& f, const supervisor& sup, const std::function<void()>& body);

/// Runs `root` on real threads, and then in virtual time with many seeds.
void everywhere(const fixture& setting, const std::function<void(fiber&)>& root);

/// How long `body` takes.
clock::duration time_of(const std::function<void()>& body);

}  // namespace weft::test
