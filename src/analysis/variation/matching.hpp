#pragma once

// Which processes, files and operations of different runs are the same.

#include <span>
#include <string>
#include <vector>

#include "analysis/variation/run.hpp"

namespace perdure::variation {

/// A process as it recurs in each run, whatever its id there.
struct Role {
  std::string name;  ///< "rank 3", "gzip", or "gzip #2" for the second to start.
  std::int32_t rank = -1;
  bool is_launcher = false;        ///< It only starts ranks, and waits for them.
  bool is_daemon = false;          ///< Perdure's. It does what it is asked, whenever that is.
  std::vector<TraceId> processes;  ///< By run; none where it is missing.
};

struct Matching {
  /// Holds the totals that Darshan gives for all ranks together.
  static constexpr TraceId all_ranks = 0;

  /// From a run's ids to those of the lists below.
  struct Ids {
    std::vector<TraceId> roles, files, operations;
  };

  std::vector<Role> roles;
  std::vector<std::string> files;  ///< With a * for each part that is named anew in every run.
  std::vector<Operation> operations;
  std::vector<Ids> of_run;
};

Matching match_runs(std::span<const Run> runs);

/// For each run's paths, the patterns that they share with the other runs. A folder or file that
/// not all runs have becomes `*.EXTENSION` or `*`, provided that each has such a one in that place.
std::vector<std::vector<std::string>> shared_names(
    const std::vector<std::vector<std::string>>& paths);

/// Whether it is a pipe, a socket, a terminal or the kernel's, and no stored file.
bool is_channel(std::string_view path);

inline TraceId matched(const std::vector<TraceId>& ids, TraceId id) {
  return id == no_id ? no_id : ids[static_cast<std::size_t>(id)];
}

}  // namespace perdure::variation
