#include <weft/crashed.hpp>

#include <algorithm>
#include <new>
#include <unordered_set>
#include <utility>

#include "environment.hpp"

namespace weft {

struct crashed::record final : detail::counted {
  record(std::exception_ptr thrown, std::string name, std::source_location spawned_at)
      // NOLINTNEXTLINE(bugprone-throw-keyword-missing)
      : cause(std::move(thrown)), task(std::move(name)), message(detail::describe(cause)), site(spawned_at) {
    if (const auto* const panic = detail::exception_cast<panicked>(cause)) site = panic->site();
    summary = "task \"" + task + "\" crashed";
    if (const std::string where = detail::describe(site); !where.empty() && where != task) summary += " at " + where;
    summary += ": " + message;
  }
  ~record() override { detail::drop_shared_exception(cause); }

  std::exception_ptr cause;
  std::string task;
  std::string message;
  std::source_location site;
  std::string summary;
  mutable detail::atomic<bool> reported{false};
  mutable detail::atomic<bool> spilled{false};

  /// Stands in when there is no memory for a record. It is made in advance and never destroyed.
  static const detail::ref<const record>& out_of_memory;
};

const detail::ref<const crashed::record>& crashed::record::out_of_memory = *new detail::ref<const record>(
    detail::make_ref<const record>(std::make_exception_ptr(std::bad_alloc()), "(unknown)", std::source_location()));

struct crashed::list final : detail::counted {
  std::vector<crashed> failures;
};

crashed::crashed(const std::exception_ptr& cause, std::string task, std::source_location site) noexcept {
  fill(cause, [&] { return std::move(task); }, site);
}

crashed::crashed(const std::exception_ptr& cause, const detail::task_info& task) noexcept {
  fill(cause, [&] { return task.display_name(); }, task.site);
}

void crashed::fill(const std::exception_ptr& cause, detail::function_ref<std::string()> task,
                   std::source_location site) noexcept {
  if (const auto* const inner = detail::exception_cast<crashed>(cause)) {
    *this = *inner;
    return;
  }
  try {
    record_ = detail::make_ref<const record>(cause, task(), site);
  } catch (const std::bad_alloc&) {
    record_ = record::out_of_memory;
  }
}

crashed::crashed(const crashed& other) noexcept = default;
crashed& crashed::operator=(const crashed& other) noexcept = default;
crashed::~crashed() = default;

const char* crashed::what() const noexcept { return record_->summary.c_str(); }
const std::string& crashed::message() const noexcept { return record_->message; }
const std::string& crashed::task() const noexcept { return record_->task; }
std::source_location crashed::site() const noexcept { return record_->site; }
std::exception_ptr crashed::cause() const noexcept { return record_->cause; }
bool crashed::same_crash(const crashed& other) const noexcept {
  return record_ == other.record_ && record_ != record::out_of_memory;
}

const std::vector<crashed>& crashed::others() const noexcept {
  static const std::vector<crashed> none;
  return others_ != nullptr ? others_->failures : none;
}

crashed crashed::with_others(const std::vector<crashed>& further) const {
  if (further.empty()) return *this;
  const auto merged = detail::make_ref<list>();
  std::unordered_set<const record*> listed{record_.get()};
  const auto add = [&](const crashed& failure) {
    const bool is_new = listed.insert(failure.record_.get()).second || failure.record_ == record::out_of_memory;
    if (is_new && !failure.record_->spilled.load()) merged->failures.emplace_back(failure).others_ = nullptr;
  };
  for (const crashed& each : others()) add(each);
  // Many tasks may pass on one failure, whose list is then read only once.
  std::unordered_set<const list*> read{others_.get()};
  for (const crashed& each : further) {
    add(each);
    if (!read.insert(each.others_.get()).second) continue;
    for (const crashed& nested : each.others()) add(nested);
  }
  crashed result = *this;
  result.others_ = merged;
  return result;
}

report crashed::to_report(report_kind kind) const {
  std::string text = message();
  for (const crashed& other : others()) (text += "; also ") += other.what();
  return {kind, task(), std::move(text), site(), cause()};
}

void crashed::report_once(detail::reporter& sink, report_kind kind) const noexcept {
  if (record_ == record::out_of_memory || !record_->reported.exchange(true))
    sink.send([&] { return report{kind, task(), message(), site(), cause()}; });
  for (const crashed& other : others()) other.report_once(sink, kind);
}

void crashed::spill(detail::reporter& sink, const crashed& thrown) const noexcept {
  const auto is_this = [this](const crashed& each) { return same_crash(each); };
  if (!is_this(thrown) && std::ranges::none_of(thrown.others(), is_this)) {
    crashed alone = *this;
    alone.others_ = nullptr;
    alone.report_once(sink);
    if (record_ != record::out_of_memory) record_->spilled.store(true);
  }
  for (const crashed& other : others()) other.spill(sink, thrown);
}

}  // namespace weft
