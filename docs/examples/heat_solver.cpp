// Moves a heat source over a square plate, with an implicit step solved by conjugate gradients in each frame.
//
// The program keeps its own main loop and its own oneTBB calls; weft needs no set-up. Rounding in a dot product steers
// every later iteration, yet the output has the same bits at any thread count, since weft's sums have a fixed shape.

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <exception>
#include <system_error>
#include <vector>

#include <oneapi/tbb/parallel_for.h>

#include <weft/algorithms.hpp>

#include "command_line.hpp"

namespace {

using field = std::vector<double>;

double dot(const field& a, const field& b) {
  return weft::parallel_reduce(0, a.size(), 0.0, [&](auto i) { return a[i] * b[i]; });
}

/// Solves one backward Euler step of diffusion, on a plate whose rim stays at zero.
class diffusion {
 public:
  explicit diffusion(int side) : side_(side), residual_(side_ * side_), direction_(residual_), image_(residual_) {}

  /// Advances `heat` by one step, and returns the number of iterations.
  int step(field& heat) {
    apply(heat, image_);
    weft::parallel_for(0, heat.size(), [&](auto i) { direction_[i] = residual_[i] = heat[i] - image_[i]; });
    auto [error, scale] = weft::join([&] { return dot(residual_, residual_); }, [&] { return dot(heat, heat); });

    int iterations = 0;
    for (; error > tolerance * tolerance * scale; ++iterations) {
      apply(direction_, image_);
      const double length = error / dot(direction_, image_);
      weft::parallel_for(0, heat.size(), [&, length](auto i) {
        heat[i] += length * direction_[i];
        residual_[i] -= length * image_[i];
      });
      const double previous = error;
      error = dot(residual_, residual_);
      const double turn = error / previous;
      weft::parallel_for(0, heat.size(), [&, turn](auto i) { direction_[i] = residual_[i] + turn * direction_[i]; });
    }
    return iterations;
  }

 private:
  static constexpr double rate = 4;
  static constexpr double tolerance = 1e-10;

  void apply(const field& in, field& out) const {
    weft::parallel_for(1, side_ - 1, [&](auto row) {
      for (std::size_t i = row * side_ + 1; i < (row + 1) * side_ - 1; ++i)
        out[i] = in[i] + rate * (4 * in[i] - in[i - 1] - in[i + 1] - in[i - side_] - in[i + side_]);
    });
  }

  std::size_t side_;
  field residual_, direction_, image_;
};

/// The application's own oneTBB code. It shares weft's threads, so the two do not crowd each other.
void add_heat(field& heat, std::size_t side, int frame) {
  const auto extent = static_cast<double>(side);
  const double source_x = extent * (0.5 + 0.25 * std::cos(frame / 10.0));
  const double source_y = extent * (0.5 + 0.25 * std::sin(frame / 10.0));
  tbb::parallel_for(std::size_t{1}, side - 1, [&](std::size_t y) {
    for (std::size_t x = 1; x < side - 1; ++x) {
      const double distance = std::hypot(static_cast<double>(x) - source_x, static_cast<double>(y) - source_y);
      heat[y * side + x] += std::max(0.0, 1 - 16 * distance / extent);
    }
  });
}

}  // namespace

int main(int argc, char** argv) try {
  int side = 512;
  int frames = 50;
  command_line{"heat_solver [options]",
               {{"side", &side, "cells along an edge", 3, 8192}, {"frames", &frames, "steps to take"}}}
      .parse(argc, argv);

  field heat(static_cast<std::size_t>(side) * side);
  diffusion solver(side);
  for (int frame = 0; frame < frames; ++frame) {
    add_heat(heat, side, frame);
    const int iterations = solver.step(heat);
    // Seventeen digits tell any two doubles apart.
    std::printf("frame %d: %d iterations, heat %.17g, energy %.17g\n", frame, iterations,
                weft::parallel_reduce(heat, 0.0), dot(heat, heat));
    if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the output");
  }
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
