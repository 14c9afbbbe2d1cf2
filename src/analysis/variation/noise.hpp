#pragma once

// Whether runs differ in length by more than chance would make them.

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/variation/run.hpp"

namespace perdure::variation {

/// 0 for none.
double median_of(std::span<const double> by_run, const Group& group);

/// The run of median length; of two, the shorter.
std::size_t typical_of(std::span<const double> lengths, Group group);

struct Sides {
  Group baseline;
  Group others;
  bool were_found = false;  ///< By their lengths, which makes any difference look larger.
};

/// Of two runs the first is the baseline. More are divided at the widest gap between their lengths.
Sides find_sides(std::span<const double> lengths);

/// The least standard deviation that a run's length is taken to have.
struct AssumedNoise {
  double share = 0.03;
  double seconds = 0.015;  ///< Starting processes takes this much more or less.

  double deviation(double length) const { return share * length + seconds; }
  /// How far two runs may be apart after so long.
  double limit(double length) const;
};

/// When two runs reached the same event.
struct Meeting {
  double baseline = 0;
  double other = 0;

  double lag() const { return other - baseline; }
};

/// A deviation of one run's length, from the stretches in which the slower of two was the faster:
/// noise goes both ways, and a cause only one.
double deviation_within(std::span<const Meeting> meetings);

/// The first meeting from which on the runs stay further apart than noise, or `meetings.size()`.
std::size_t first_apart(std::span<const Meeting> meetings, const AssumedNoise& assumed);

enum class NoiseSource : std::uint8_t { assumed, within_runs, between_runs };

struct Shift {
  double baseline = 0;  ///< Median lengths.
  double others = 0;
  double deviation = 0;
  NoiseSource source = NoiseSource::assumed;
  double limit = 0;  ///< The largest difference that is noise.
  bool is_real = false;
};

/// `within` is from `deviation_within`.
Shift judge_shift(std::span<const double> lengths, const Sides& sides, const AssumedNoise& assumed,
                  double within);

}  // namespace perdure::variation
