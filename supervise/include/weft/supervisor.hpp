#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include <weft/child.hpp>
#include <weft/errors.hpp>
#include <weft/event.hpp>
#include <weft/stop.hpp>

namespace weft {

/// Where a child is in its life.
enum class child_state : std::uint8_t {
  running,     ///< An attempt is live.
  stopping,    ///< That attempt has been asked to stop.
  restarting,  ///< It waits for its policy's delay, or for its turn in a group restart.
  down,        ///< It has ended or been stopped, or its first turn has not come.
};

/// The enumerator's name.
[[nodiscard]] std::string_view to_string(child_state state) noexcept;

/// One line of a `supervisor::snapshot`.
struct child_status {
  std::string name{};
  child_state state = child_state::down;
  std::uint64_t incarnation = 0;  ///< The number of its latest attempt, or 0. No name has a number twice.
  std::size_t restarts = 0;       ///< How many of its own failures were answered with a restart.
  failure last_failure{};
};

/// A child's status just after its state has changed.
struct child_event : child_status {
  child_state previous = child_state::down;
};

/// A limit on the restarts of all of a supervisor's children together: `{3, 5s}`.
struct intensity {
  quantity restarts = unlimited;  ///< One more than this within the window escalates.
  timespan window = unlimited;
};

struct supervisor_options {
  weft::strategy strategy = weft::strategy::one_for_one;
  weft::intensity intensity{};
  /// Sees every change of a child's state, in order. It is sync code in the supervisor's task, and should be quick.
  /// What it throws is reported.
  std::function<void(const child_event&)> on_event{};
};

/// How an attempt ended.
enum class ending : std::uint8_t {
  returned,  ///< It returned without having been asked to stop.
  crashed,   ///< It threw, or was not ready in time.
  stopped,   ///< It was stopped or killed, perhaps before it had started.
};

/// The end of one incarnation of a child.
struct fate {
  ending how = ending::stopped;
  std::uint64_t incarnation = 0;
  weft::failure failure{};  ///< Set if the end counted as a failure.

  friend bool operator==(const fate& end, ending wanted) noexcept { return end.how == wanted; }
};

/// Thrown by a request to a supervisor that is shutting down or has ended.
class supervisor_stopped : public usage_error {
 public:
  using usage_error::usage_error;
};

namespace detail {

class supervisor_keeper;
class ward;

/// Where a fate is written, once.
struct fate_cell final : counted {
  const ward* subject = nullptr;  ///< Only ever compared.
  event written;
  fate value;
};

}  // namespace detail

/// Watches one incarnation of a child. It is a copyable handle, and keeps neither child nor supervisor alive.
class child_monitor {
 public:
  explicit child_monitor(detail::ref<detail::fate_cell> cell) noexcept : cell_(std::move(cell)) {}

  /// Pauses until that incarnation has ended and its destructors have run. It is a cancellation point.
  /// From inside that incarnation it is a `usage_error`.
  fate wait(fiber& f, std::source_location site = std::source_location::current()) const;

  /// Whether `wait` would return at once. May be called anywhere.
  [[nodiscard]] bool done() const noexcept { return cell_->written.is_set(); }

 private:
  detail::ref<detail::fate_cell> cell_;
};

/// A copyable handle to a supervisor, for those who change or inspect its children while it runs.
///
/// The calls that take a `fiber&` and a child are requests. They may come from any task, and wait for `run` if that
/// has not begun. Each is a cancellation point, but a request that has been made is carried out all the same.
/// An unknown name is a `usage_error`, and so is a child's waiting for its own stop.
class supervisor {
 public:
  /// Starts nothing yet. An empty or repeated name, or a negative intensity, is a `usage_error`.
  explicit supervisor(std::vector<child_spec> children = {}, supervisor_options options = {});
  explicit supervisor(std::initializer_list<child_spec> children, supervisor_options options = {})
      : supervisor(std::vector(children), std::move(options)) {}
  // There is no move, so a handle is never empty.
  supervisor(const supervisor& other) noexcept;
  supervisor& operator=(const supervisor& other) noexcept;
  ~supervisor();

  /// Does what `supervise` does. Running it twice at once is a `usage_error`. Running it again later starts afresh
  /// with those of the constructor's children that are still listed.
  [[noreturn]] void run(fiber& f, std::source_location site = std::source_location::current()) const;
  /// The same for `supervise_until_done`.
  void run_until_done(fiber& f, std::source_location site = std::source_location::current()) const;

  /// Lists a child last, and returns a monitor of its first incarnation once it has started. It never sits out a delay,
  /// another child's stop or its caller's own readiness: it then returns early, and the child starts in its turn.
  /// Throws `supervisor_stopped`, or `usage_error` if the name is taken.
  child_monitor start_child(fiber& f, child_spec spec,
                            std::source_location site = std::source_location::current()) const;

  /// Stops a child, and returns once its destructors have run. It stays listed as `down`, unless it is temporary.
  /// A crash that races this is reported, and not charged.
  void stop_child(fiber& f, std::string_view name, std::source_location site = std::source_location::current()) const;

  /// Starts a child anew, stopping it first if it is live and skipping a delay under way. Returns as `start_child`
  /// does. A crash that races this is charged. Throws `supervisor_stopped`, or `usage_error` for a temporary child.
  void restart_child(fiber& f, std::string_view name,
                     std::source_location site = std::source_location::current()) const;

  /// Removes a child that is `down` and frees its name. Throws `supervisor_stopped`, or `usage_error` if it is not
  /// down.
  void delete_child(fiber& f, std::string_view name, std::source_location site = std::source_location::current()) const;

  /// Cancels the whole subtree at once, without order or grace, and does not wait. `run` throws `cancelled` once the
  /// children have ended, and a task that lets that escape counts as cancelled. May be called anywhere, before `run`
  /// too.
  void kill() const noexcept;

  /// The children in list order. May be called anywhere.
  [[nodiscard]] std::vector<child_status> snapshot() const;

  /// Watches the child's latest incarnation, or its first if it has had none. May be called anywhere.
  [[nodiscard]] child_monitor monitor(std::string_view name,
                                      std::source_location site = std::source_location::current()) const;

 private:
  struct state;
  detail::ref<state> state_;
};

/// The supervisor of the child that the running code is part of, from that child's scopes and forks too.
/// Anywhere else, a work group's tasks included, it is a `usage_error`.
[[nodiscard]] supervisor this_supervisor(std::source_location site = std::source_location::current());

/// Starts `children` in order and restarts those that fail. It ends only by giving up, when it throws `escalated`, or
/// by being cancelled; either way it has first stopped the children, in reverse order.
[[noreturn]] inline void supervise(fiber& f, std::vector<child_spec> children, supervisor_options options = {},
                                   std::source_location site = std::source_location::current()) {
  supervisor(std::move(children), std::move(options)).run(f, site);
}

/// Like `supervise`, but once every child that is not permanent has ended for good, it stops the rest and returns.
/// It throws `crashed` instead if a temporary child crashed.
inline void supervise_until_done(fiber& f, std::vector<child_spec> children, supervisor_options options = {},
                                 std::source_location site = std::source_location::current()) {
  supervisor(std::move(children), std::move(options)).run_until_done(f, site);
}

}  // namespace weft
