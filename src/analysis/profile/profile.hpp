#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "analysis/events/sink.hpp"
#include "analysis/profile/answer.hpp"
#include "analysis/profile/data_files.hpp"
#include "base/result.hpp"

namespace perdure {

/// All of one process's calls of one operation on one file in one phase.
struct EventTotal {
  TraceId process = no_id;
  TraceId phase = no_id;  ///< The operation of the innermost marked span in which they started.
  TraceId operation = no_id;
  TraceId file = no_id;
  std::int64_t calls = 0;
  std::int64_t bytes = 0;
  std::int64_t busy_ns = 0;
  std::int64_t first_ns = 0;
  std::int64_t last_ns = 0;
  std::int64_t extent = 0;  ///< The end of the furthest bytes that they touched, or 0.
};

/// What is known of a run without going through its events. Times count from the run's start.
struct RunSummary {
  RunFacts facts;             ///< With its ranks counted, and its length as `end_ns`.
  std::int64_t began_ns = 0;  ///< Its start by the trace's own clock.
  std::vector<TracedProcess> processes;
  std::vector<Operation> operations;
  std::vector<std::string> files;
  std::vector<std::string> sites;
  std::vector<EventTotal> totals;
  /// Each process's last sample, with its highest `resident_bytes`.
  std::vector<UsageSample> usage;
  std::vector<std::string> warnings;
};

using TraceReader = std::function<Status(const std::string& path, TraceSink& sink)>;

/// An indexed run, for one thread at a time. An index that proves damaged is built again.
class Profile {
 public:
  /// Takes a recording, a Darshan log, or a Chrome or DFTracer trace. Indexes it first, unless an
  /// index of it as it is now exists.
  static Result<Profile> open(const std::string& path);
  /// The same with any reader. `is_recording` lets the index go into that folder.
  static Result<Profile> open(const std::string& path, TraceReader reader, bool is_recording);
  Profile(Profile&& other) noexcept;
  Profile& operator=(Profile&& other) noexcept;
  ~Profile();

  /// What is missing from the run. Every command shows them.
  const std::vector<std::string>& warnings() const;
  /// "" if no place could keep it.
  const std::string& index_path() const;

  Result<RunSummary> summary();
  /// One process's timeline, by start time, for as long as `visit` returns true.
  Status each_event(TraceId process, const std::function<bool(const TraceEvent&)>& visit);
  /// By time.
  Result<std::vector<UsageSample>> samples(TraceId process);

  /// The files whose bytes it read or wrote, by path.
  Result<std::vector<DataFileBounds>> data_file_bounds();
  Result<DataFileBlock> data_file_block(std::size_t number);

  /// One statement, which can only read, on the tables in docs/profile.md.
  Result<Answer> select(std::string_view sql, std::size_t most_rows = all_rows);
  /// The same for a statement of our own, without setting up `events` and `totals`.
  Result<Answer> look_up(std::string_view sql, std::size_t most_rows = all_rows);
  /// Time by operation from `from_ns` until before `to_ns`, the longest first.
  Result<Answer> window(std::int64_t from_ns, std::int64_t to_ns);

 private:
  struct State;
  explicit Profile(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace perdure
