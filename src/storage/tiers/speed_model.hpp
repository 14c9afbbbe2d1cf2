#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace perdure {

/// What some writing shows of one writer's speed, in bytes per second. It is a range, since a tier
/// may work while its writer is idle, or keep work for later.
struct SpeedSample {
  std::uint64_t bytes = 0;
  double writers = 1;  ///< On average, with this one.
  double at_least = 0;
  double at_most = 0;
};

/// A tier's throughput as a function of the number of writers, known at powers of two and
/// interpolated (Nicolae et al., "VeloC: Towards High Performance Adaptive Asynchronous
/// Checkpointing at Large Scale", IPDPS 2019).
struct SpeedModel {
  static constexpr std::size_t points = 9;

  /// Of all writers together. Beyond what is known, it is taken to be level.
  std::optional<double> total(double writers) const;
  /// Takes a measurement as it is.
  void set(double writers, double total_speed);
  /// Moves towards the sample's range, halfway for each 8 MiB. A change under a steady number of
  /// writers is the tier's own, and moves the whole curve.
  void observe(const SpeedSample& sample);

  std::array<double, points> totals{};  ///< For 1, 2, 4... writers; 0 if unknown.
  std::size_t last_point = 0;           ///< Where the last sample fell.
};

}  // namespace perdure
