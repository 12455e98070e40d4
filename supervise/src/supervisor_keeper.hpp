#pragma once

#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>

#include <weft/supervisor.hpp>

#include "keeper.hpp"

namespace weft::detail {

/// One run of a supervisor. It adds to the keeper the names, the requests, and what others can see of the children.
class supervisor_keeper final : public counted, public keeper {
 public:
  enum class verb : std::uint8_t { start, stop, restart, remove };

  supervisor_keeper(std::vector<child_plan> plans, supervisor_options options);

  /// The run that follows this one, which must have ended.
  [[nodiscard]] ref<supervisor_keeper> successor() const;

  /// Keeps the children. Returns what the caller is to throw, or null if they are done.
  [[nodiscard]] std::exception_ptr run(fiber& f, const supervisor& handle, bool until_done) noexcept;

  /// The one that `run` was given. Only for the children, which `run` outlasts.
  [[nodiscard]] const supervisor& handle() const noexcept { return *handle_; }

  // From any thread.

  [[nodiscard]] child_monitor start(fiber& f, child_plan plan, std::source_location site);
  void ask(fiber& f, verb what, std::string_view name, std::source_location site);
  [[nodiscard]] std::vector<child_status> snapshot() const;
  [[nodiscard]] child_monitor monitor(std::string_view name, std::source_location site);

 private:
  struct request;

  struct listing final : ward, list_hook {
    using ward::ward;

    bool is_dynamic = false;
    std::vector<ref<request>> starters;
    std::vector<ref<request>> stoppers;
    // The visible part.
    child_status status{.name = plan.name};
    std::optional<fate> last_fate;  ///< Empty while an incarnation is live, or the first is still to come.
    ref<fate_cell> watched;
  };

  /// A call of `start_child` or one of its kin. The caller may be cancelled and gone before it is answered.
  struct request final : counted, notice {
    request(supervisor_keeper& to, verb what, std::string_view name) : to(to), what(what), name(name) {}
    void handle() override { to.carry_out({this, false}); }
    void discard() noexcept override { intrusive_ptr_release(this); }
    void answer(const char* refusal = nullptr) noexcept {
      problem = refusal;
      answered.set();
    }

    supervisor_keeper& to;
    const verb what;
    const std::string name;
    ref<listing> newcomer;
    std::uint64_t after = 0;                  ///< The incarnation that a start is to follow.
    child_id unready_asker = ledger::nobody;  ///< The child that asks, if it has yet to call `ready`.
    const char* problem = nullptr;
    event answered;
  };

  void submit(fiber& f, const ref<request>& asked, std::source_location site);
  [[nodiscard]] bool list(const ref<listing>& child);
  void carry_out(const ref<request>& asked);
  void carry_out_start(const ref<request>& asked);
  void publish(listing& child, const phase_change& change);
  void answer_starters(listing& child);
  [[nodiscard]] bool exceeds_intensity(clock::time_point now);

  void on_change(ward& subject, const phase_change& change) override;
  verdict judge(ward& child, next answer, clock::time_point now) override;
  void on_uncharged(ward& child, bool absorbed) override;
  void on_rest() override;

  const supervisor_options options_;
  const supervisor* handle_ = nullptr;
  bool until_done_ = false;
  std::deque<clock::time_point> recent_restarts_;
  std::unordered_map<child_id, listing*> awaited_;  // those that a request waits to see started
  child_id asking_head_ = ledger::nobody;           // a child that holds up the line, and may be waiting for an answer
  std::uint64_t last_removed_incarnation_ = 0;
  std::exception_ptr escalation_;
  std::vector<crashed> temporary_crashes_;

  // Guards these and each listing's visible part. Only the keeper's task changes the lists, so it reads them freely.
  mutable std::mutex lock_;
  list_of<listing> in_order_;
  boost::unordered_flat_map<std::string_view, ref<listing>, std::hash<std::string_view>> by_name_;
};

}  // namespace weft::detail
