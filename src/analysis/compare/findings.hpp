#pragma once

// What a comparison finds.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "storage/format/names.hpp"
#include "storage/format/region.hpp"

namespace perdure::analysis {

/// In the order in which one outweighs another.
enum class Verdict : std::uint8_t { same, undecided, different };

std::string_view name_of(Verdict verdict);

/// A pair of values that don't agree.
struct Sample {
  Extents cell;  ///< In the global array, or in `rank`'s own. With ids, the id comes first.
  std::uint32_t rank = 0;  ///< On side A.
  std::string a;           ///< As text that reads back to the same value.
  std::string b;
  bool has_negative_id = false;  ///< Then `cell` has its two's complement.
};

/// Where in an array values differ. It is projected on its two longest axes, and an array with only
/// one is folded into rows.
struct DifferenceMap {
  std::optional<std::size_t> row_axis;  ///< Unset if it is folded.
  std::size_t column_axis = 0;
  /// For a region of which each rank has its own: axis 0 is the rank, and axis 1 its cells in C
  /// order.
  bool rows_are_ranks = false;
  std::uint32_t rows = 0;
  std::uint32_t columns = 0;
  /// The indices along each axis that a square covers. Folded, square `n` in C order covers
  /// `column_step` indices from `n * column_step`.
  std::uint64_t row_step = 1;
  std::uint64_t column_step = 1;
  std::vector<std::uint64_t> counts;  ///< Row by row. Empty if there is no map.
};

struct RegionFindings {
  std::string name;
  Verdict verdict = Verdict::same;
  /// For people: why it can't be compared, or is undecided, or what else they should know.
  std::string reason;
  std::string type;  ///< "float64", on side A if that has it.
  Extents shape;     ///< Likewise. Empty if its ranks each have their own.
  std::uint64_t values = 0;

  /// Whether every value was read, or is known to be identical. Otherwise `differing`, the maxima
  /// and the places cover only what was read or proved, and so are lower bounds.
  bool is_measured = false;
  std::uint64_t differing = 0;
  /// Over all values, also those that agree. Infinite if a NaN or an infinity has no match.
  double max_abs = 0;
  double max_rel = 0;
  std::optional<double> max_abs_at_most;  ///< From fingerprints, if it isn't measured.

  std::set<std::uint32_t> ranks;  ///< Those of side A that have a difference.
  bool is_matched_by_id = false;
  std::vector<Sample> samples;  ///< The first few, in order. Fingerprints give no values.
  DifferenceMap map;            ///< Only at the first version that differs.
};

struct VersionFindings {
  std::uint64_t version = 0;
  Verdict verdict = Verdict::same;
  std::uint32_t ranks_a = 1;
  std::uint32_t ranks_b = 1;
  std::vector<RegionFindings> regions;  ///< By name.
};

struct SeriesFindings {
  Series a;  ///< With no name for a file of arrays.
  Series b;
  Verdict verdict = Verdict::same;
  std::optional<std::uint64_t> first_version;  ///< The first that is proved different.
  /// In rising order. A quick comparison ends with `first_version`.
  std::vector<VersionFindings> versions;
  std::vector<std::uint64_t> only_in_a;
  std::vector<std::uint64_t> only_in_b;
};

struct Findings {
  Verdict verdict = Verdict::same;
  std::vector<SeriesFindings> series;
  std::vector<Series> only_in_a;
  std::vector<Series> only_in_b;
  std::uint64_t bytes_compared = 0;  ///< The size of both sides' data, read or not.
};

}  // namespace perdure::analysis
