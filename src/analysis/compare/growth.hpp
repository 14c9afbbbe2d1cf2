#pragma once

// How a difference develops from version to version. Rounding that a chaotic system amplifies grows
// steadily, while a bug or a flipped bit shows as a jump.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/compare/findings.hpp"

namespace perdure::analysis {

/// The largest difference at one version.
struct GrowthPoint {
  std::uint64_t version = 0;
  double size = 0;
  bool is_bound = false;  ///< Fingerprints say only that it is no larger.
  double rounding = 0;    ///< How large a first difference may be, and still be put down to that.
};

enum class Trend : std::uint8_t { too_few, none, flat, linear, exponential, shrinking, uneven };

std::string_view name_of(Trend trend);

struct Jump {
  std::uint64_t version = 0;
  double from = 0;  ///< The largest difference until then, which may be 0.
  double to = 0;    ///< May be infinite.

  double factor() const { return to / from; }
};

struct Growth {
  std::optional<Jump> jump;  ///< The first.
  /// The rest describes the longest stretch of versions with a difference and without a jump.
  Trend trend = Trend::too_few;
  std::uint64_t first_version = 0;
  std::uint64_t last_version = 0;
  double least = 0;
  double most = 0;
  double versions_per_tenfold = 0;  ///< If it is exponential or shrinking.
  double per_version = 0;           ///< If it is linear.
  bool levels_off = false;          ///< Exponential growth ends at `last_version`, near `most`.
  bool is_rough = false;            ///< It rests on bounds.
};

/// `points` are in rising order of version.
Growth judge_growth(std::span<const GrowthPoint> points);

/// Leaves out the versions at which that region's difference is neither measured nor bounded.
std::vector<GrowthPoint> growth_points(const SeriesFindings& series, std::string_view region);

/// Null if that version has no such region.
const RegionFindings* find_region(const VersionFindings& version, std::string_view name);

}  // namespace perdure::analysis
