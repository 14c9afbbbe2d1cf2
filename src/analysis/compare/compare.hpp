#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/compare/findings.hpp"
#include "analysis/history/history.hpp"

namespace perdure {
class Group;
}  // namespace perdure

namespace perdure::analysis {

struct CompareOptions {
  Tolerance tolerance;
  /// Verdicts only: data is read only where fingerprints can't decide, and the first difference
  /// ends a region and a series.
  bool quick = false;
  std::vector<std::string> regions;  ///< Patterns with * and ?; none for all.
  std::vector<std::string> ids;      ///< Regions that particles are matched by.
  std::set<std::string> typed;       ///< Regions that were given a type by name.
  std::size_t threads = 1;
  /// Processes that all make the same call, share the work and get the same answer. May be null.
  Group* group = nullptr;
  /// Gets the fraction done, now and then.
  std::function<void(double)> on_progress;
};

/// Which versions of a history to take.
struct VersionChoice {
  std::optional<Series> series;  ///< Unset: all.
  std::uint64_t first = 0;
  std::uint64_t last = max_version;
};

/// Series are paired by name, and versions by number. If each side has or chooses one series, those
/// are paired whatever their names; and so are two versions, if each side chooses one by number or
/// is a file of arrays. Against such a file, a choice of several versions means the highest.
///
/// An error if nothing is paired, a pattern, an id or a typed name fits no region, or data can't be
/// read.
Result<Findings> compare_histories(History& a, const VersionChoice& choice_a, History& b,
                                   const VersionChoice& choice_b, const CompareOptions& options);

}  // namespace perdure::analysis
