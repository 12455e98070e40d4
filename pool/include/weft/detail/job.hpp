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

 protected:
  ~job() = default;
};

}  // namespace weft::detail
