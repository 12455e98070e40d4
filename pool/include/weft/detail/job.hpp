#pragma once

#include <boost/intrusive/slist_hook.hpp>

#include <weft/detail/region.hpp>

namespace weft::detail {

using queue_hook = boost::intrusive::slist_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>>;

/// Sync work that waits in a queue.
class job : public queue_hook {
 public:
  /// Does the work in a region of its own below `parent`. The job may be gone when this returns.
  virtual void run_job(region& parent) noexcept = 0;
  /// Whether it has been run out of turn, so that `run_job` would only let go of it.
  [[nodiscard]] virtual bool is_spent() const noexcept { return false; }

  const job* ahead = nullptr;  ///< A later job of its queue, to prefetch. It may be gone.

 protected:
  ~job() = default;
};

}  // namespace weft::detail
