#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <weft/detail/task_record.hpp>
#include <weft/scope.hpp>

namespace weft::detail {

/// The failures of one scope, kept or reported as its rule says.
class failure_log {
 public:
  failure_log(crash_rule rule, reporter& sink) noexcept : rule_(rule), sink_(sink) {}

  [[nodiscard]] crash_rule rule() const noexcept { return rule_; }

  /// May be called from any thread.
  void add_crash(task_record& task, const crashed& failure, const std::exception_ptr& thrown) noexcept;
  /// What the scope's body threw, which may be `cancelled`.
  void add_from_body(const std::exception_ptr& thrown, const task_info& owner) noexcept;

  /// Once every task has ended: throws what the scope should, if anything, and reports what no caller will get.
  void conclude();

 private:
  void keep(const crashed& failure, const std::exception_ptr& thrown) noexcept;
  void watch(const ref<pending_failure>& unjoined) noexcept;

  const crash_rule rule_;
  reporter& sink_;
  std::mutex lock_;
  bool a_task_crashed_ = false;
  std::exception_ptr body_cancellation_;
  std::exception_ptr first_thrown_;
  std::optional<crashed> first_;
  std::vector<crashed> further_;
  std::vector<ref<pending_failure>> unjoined_;
};

}  // namespace weft::detail
