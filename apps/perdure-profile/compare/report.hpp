#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/variation/variation.hpp"

namespace perdure::cli::comparing {

using namespace variation;

struct VersionTimes {
  std::uint64_t version = 0;
  std::string verdict;             ///< That of `perdure diff`, or "" if it gave none.
  std::optional<Meeting> reached;  ///< If both runs recorded its checkpoint.
};

/// One series of two runs' stores.
struct SeriesTimes {
  std::string name;
  std::vector<VersionTimes> versions;
  std::optional<std::uint64_t> results_part;
  std::optional<std::uint64_t> timing_parts;
};

struct Report {
  std::vector<Run> runs;
  AssumedNoise assumed;
  Variation found;
  std::optional<std::vector<SeriesTimes>> series;  ///< If stores were given.

  const Run& baseline() const { return runs[found.baseline_run]; }
  const Run& other() const { return runs[found.other_run]; }
  bool is_slower() const { return found.shift.others >= found.shift.baseline; }
  double difference() const;  ///< Not negative.
  bool is_baseline(std::size_t run) const;
};

/// Runs `perdure diff` with those arguments: the stores of the two typical runs, and options.
Result<std::vector<SeriesTimes>> compare_stores(const Report& report,
                                                const std::vector<std::string>& arguments);

void print_as_text(const Report& report);
void print_as_json(const Report& report);
Result<std::string> as_page(const Report& report);

}  // namespace perdure::cli::comparing
