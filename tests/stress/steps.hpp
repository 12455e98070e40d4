#pragma once

// What random programs are made of. A step that is given no fiber is sync code.

#include <memory>

#include <weft/channel.hpp>
#include <weft/mutex.hpp>

#include "audit.hpp"
#include "dice.hpp"
#include "workloads.hpp"

namespace weft::stress {

/// What all the tasks of one program share.
struct program {
  program(findings& found, dice& chance)
      : books(found), crash_rarity(1 << chance.between(0, 7)), noticeboard(chance.between(0, 3)) {}

  audit books;
  const int crash_rarity;
  channel<item> noticeboard;
  counter spawned_alive;
  mutex lock;
  int lock_holders = 0;
};

/// A part of a program, not yet run.
struct part : dice {
  part(program& shared, std::uint64_t seed, int steps) noexcept : dice(seed), whole(&shared), fuel(steps) {}

  /// One of `count` parts that share what is left of the fuel.
  part share(int count) noexcept {
    part smaller(*whole, next(), (fuel - 1) / count);
    smaller.doomed = doomed;
    return smaller;
  }
  [[nodiscard]] part with_doom(bool certain) const noexcept {
    part changed = *this;
    changed.doomed = certain;
    return changed;
  }
  [[nodiscard]] audit& books() const noexcept { return whole->books; }

  program* whole;
  int fuel;
  bool doomed = false;  ///< Whether it is sure to be cancelled, and so may wait for that.
};

/// `run_audited`, with what is left on the noticeboard taken down first.
void run_audited(const runner& run, program& whole, const root& body);

/// Draws a few steps and takes them.
void perform(part self, fiber* f);

void open_scope(part self, fiber* f);
void spawn_into_run(part self, fiber* f);
void run_all(part self, fiber* f);
void run_race(part self, fiber* f);
void run_pipeline(part self, fiber* f);

void use_noticeboard(part self, fiber* f);
void exchange_items(part self, fiber* f);
void drain(const channel<item>& source);

}  // namespace weft::stress
