#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <source_location>

#include <weft/runtime.hpp>

#include "debug_layout.hpp"
#include "environment.hpp"
#include "loop_group.hpp"
#include "post_office.hpp"

namespace weft::detail {

class run_control;
class simulator;

/// Throws the `usage_error` for a `run` inside a task or a fork.
void require_plain_thread(std::source_location site);

class runtime_state {
 public:
  /// With an environment of its own. A simulated one starts no thread.
  explicit runtime_state(const runtime_options& options, bool simulated = false);
  /// Around the default environment.
  runtime_state();
  runtime_state(const runtime_state&) = delete;
  runtime_state& operator=(const runtime_state&) = delete;
  ~runtime_state();

  /// The running code's, or the default one.
  static runtime_state& current();

  [[nodiscard]] environment& env() const noexcept { return env_; }
  [[nodiscard]] loop_group& loops() noexcept { return loops_; }

  /// Makes the calling thread a loop until `root` and its run have ended, and throws what escaped.
  void run(root_body root, run_control& control, simulator* simulated, std::source_location site,
           caller_follower follow);
  /// Started on first use.
  [[nodiscard]] post_office& posted();

 private:
  void require_same_process(const char* operation, std::source_location site) const;

  void serve_root(root_body root, run_control& control, simulator* simulated, std::source_location site);

  std::unique_ptr<environment> own_env_;
  environment& env_;
  debugger_listing listing_{env_.runs};
  loop_group loops_;
  std::mutex opening_;
  std::unique_ptr<post_office> posted_;
};

}  // namespace weft::detail
