#pragma once

// All that comparing runs finds.

#include <optional>
#include <span>
#include <vector>

#include "analysis/variation/causes.hpp"
#include "analysis/variation/noise.hpp"
#include "analysis/variation/order.hpp"

namespace perdure::variation {

struct Divergence {
  TraceId role = no_id;
  Fork fork;
  bool is_race = false;
  bool is_usual = false;  ///< It doesn't tell the sides apart: runs of one side differ as early.
};

/// From where on one run stays behind the other.
struct Parting {
  Meeting at;
  Step after;  ///< Of the other run.
};

/// How one process keeps up with itself in the other run.
struct Pace {
  TraceId role = no_id;
  std::vector<Meeting> meetings;
  std::optional<Parting> parting;
};

struct Variation {
  Matching matching;
  std::vector<double> lengths;  ///< By run.
  Sides sides;
  Shift shift;
  Blame blame;  ///< Without a real shift, causes are only suspects, and small ones are left out.

  // The rest is of the typical run of each side.
  std::size_t baseline_run = 0;
  std::size_t other_run = 0;
  bool has_timelines = false;
  bool timelines_are_cut = false;
  std::optional<Divergence> first_divergence;
  std::optional<Divergence> first_race;
  Pace pace;  ///< Of the process most to blame, or else that which can be followed the longest.
};

/// Takes two or more runs, all of which are on one of the `sides`, if those are given.
Result<Variation> explain_variation(std::span<const Run> runs, const std::optional<Sides>& sides,
                                    const AssumedNoise& assumed);

}  // namespace perdure::variation
