#pragma once

// A job on the native API, which perdure-bench runs by launching itself under MPI.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "application_data.hpp"

namespace perdure::bench {

/// The first argument that makes perdure-bench such a job. The second is a file with its Script.
inline constexpr std::string_view job_flag = "--native-job";

/// What such a job does. Each rank writes its share of `versions`, closes, opens again and
/// restores the last. The samples are in seconds: "change", "blocked" and "completed" for each
/// version in order, then "restore" and "open_and_restore".
struct Script {
  std::uint64_t bytes = 0;  ///< Over all ranks.
  DataKind kind = DataKind::random;
  int versions = 1;
  int percent_changed = 100;
  int pause_ms = 0;  ///< Before the first checkpoint, as a job computes.
  /// It waits after this many checkpoints. Their blocked times are added up, and "completed" runs
  /// from the start of the first.
  int burst = 1;
  bool marks = false;
  int first_loaded = 0;  ///< A Competitor runs from this version to `last_loaded`.
  int last_loaded = 0;
  bool restore_only = false;  ///< An earlier job has written the versions.
  /// Each rank has its own failure domain, daemon and folder in `scratch`. There is then also a
  /// sample "parity_bytes", for the last version.
  bool ranks_are_nodes = false;
  int lost_nodes = 0;  ///< The first so many lose their scratch before the restore.
  std::map<std::string, std::string> settings;
};

std::string to_text(const Script& script);

/// The job's main function.
int run_native_job(const std::string& script_file);

}  // namespace perdure::bench
