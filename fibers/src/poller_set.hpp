#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include <weft/detail/poller.hpp>

#include "os_thread.hpp"

namespace weft::detail {

class environment;

/// A runtime's pollers. I/O objects may outlive the loop they were made on, so a poller outlives it too.
/// An unused one is served by a thread of its own, unless it is the only one: then any I/O borrows it first.
class poller_set {
 public:
  explicit poller_set(environment& env) noexcept : env_(env) {}
  poller_set(const poller_set&) = delete;
  poller_set& operator=(const poller_set&) = delete;
  ~poller_set();

  [[nodiscard]] poller& borrow(poller_factory make);
  void give_back(poller& borrowed) noexcept;

 private:
  struct member {
    std::unique_ptr<poller> events;
    atomic<bool> borrowed{true};
    std::optional<os_thread> stand_in{};

    void reclaim() noexcept;
  };

  void serve(member& unused) noexcept;

  environment& env_;
  std::mutex lock_;
  std::list<member> members_;
};

}  // namespace weft::detail
