#pragma once

#include <cstddef>
#include <optional>

#include <weft/detail/task_record.hpp>

#include "loop.hpp"
#include "loop_group.hpp"
#include "os_thread.hpp"

namespace weft::detail {

/// The owner of a runtime's posted tasks, and the thread that is their home.
class post_office final : private task_owner {
 public:
  /// Throws `std::system_error` if the thread cannot be created.
  explicit post_office(loop_group& loops);
  post_office(const post_office&) = delete;
  post_office& operator=(const post_office&) = delete;
  ~post_office() = default;

  void post(ref<task_record> task) noexcept;
  /// Cancels the tasks and blocks until they have ended. Until then they may post more, which never start.
  void close() noexcept;

  [[nodiscard]] loop& home() noexcept { return home_; }

 private:
  bool on_crash(task_record& task, const crashed& failure, const std::exception_ptr& thrown) noexcept override;
  void on_end(ref<task_record> task) noexcept override;
  void leave() noexcept;

  loop home_;
  loop_group::membership member_{home_};
  region tasks_;
  atomic<std::size_t> live_{1};  // one stands for being open
  std::optional<os_thread> thread_;
};

}  // namespace weft::detail
