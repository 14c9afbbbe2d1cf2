#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/events/event.hpp"
#include "analysis/traces/lanes.hpp"
#include "base/result.hpp"

namespace perdure {

/// The names of the metadata events that only an export has.
inline constexpr std::string_view export_header_name = "perdure_run";
inline constexpr std::string_view export_warning_name = "perdure_warning";
inline constexpr std::int64_t export_version = 1;
/// What every export starts with.
inline constexpr std::string_view export_magic = R"({"traceEvents":[{"name":"perdure_run",)";

/// What a run's ids stand for.
struct RunNames {
  std::span<const Operation> operations;
  std::span<const std::string> files;
  std::span<const std::string> sites;
};

/// Writes a run as a Chrome trace that Perfetto opens, and that read_trace reads back.
class ChromeWriter {
 public:
  /// `write` receives the text, a piece at a time.
  ChromeWriter(const RunFacts& facts, const RunNames& names,
               std::function<Status(std::string_view)> write);

  void warn(std::string_view message);
  /// What is added from now on is this process's. With none, it is totals over all ranks.
  void start_process(const TracedProcess* process);
  /// Those of each use must come in the order of their starts.
  Status add(const TraceEvent& event);
  Status add(const UsageSample& sample);
  Status finish();

 private:
  struct Thread {
    Lanes lanes;
    std::vector<std::int64_t> tracks;  ///< By lane.
  };

  std::int64_t track_of(const TraceEvent& event);
  void append_arguments(const TraceEvent& event);
  Status write_if_full();

  std::function<Status(std::string_view)> write_;
  std::string text_;
  /// The JSON for each id.
  std::vector<std::string> operations_;
  std::vector<std::string> files_;
  std::vector<std::string> sites_;

  /// Processes and tracks are numbered anew, because those of different hosts may share a number.
  std::int64_t last_number_ = 0;
  std::int64_t pid_ = 0;
  bool of_all_ranks_ = false;
  std::map<std::pair<bool, std::int32_t>, Thread> threads_;  ///< Totals have threads of their own.
};

}  // namespace perdure
