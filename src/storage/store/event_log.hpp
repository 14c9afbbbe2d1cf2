#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "storage/format/names.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// One line of the event log. Fields that are empty or unset are left out.
struct Event {
  /// "open", "restore", "checkpoint", "flush", "complete", "prune", "close", "warning", "error".
  /// Rank 0 logs all kinds; the other ranks log only warnings and errors.
  std::string kind;
  std::string series;  ///< As to_string(Series) gives it.
  std::optional<std::uint64_t> version;
  std::string write;  ///< As to_string(WriteId) gives it.
  std::string level;  ///< For "complete": what all ranks reached. For "flush": what this one did.
  std::string tier;
  std::optional<std::uint64_t> bytes;
  std::optional<double> seconds;
  std::string message;
  WallTime time;  ///< If unset, the log sets it. It always sets the next two.
  std::string attempt;
  std::uint32_t rank = 0;
};

/// An event about one write.
Event event_about(std::string kind, const Series& series, const WriteId& write);

/// One rank's JSON-lines log, shared by its process and the daemon. Logging never fails a
/// checkpoint: an error that the store can't take is logged in staging instead. Thread-safe.
class EventLog {
 public:
  EventLog(const Store& store, Attempt attempt, std::uint32_t rank)
      : store_(store), attempt_(attempt), rank_(rank) {}

  void add(Event event);
  /// Deletes the logs of all but the newest attempts.
  void remove_old_logs();

 private:
  const Store& store_;
  Attempt attempt_;
  std::uint32_t rank_;
  std::mutex mutex_;
};

/// All events that can be seen from this node, by time. Lines that don't parse are passed over.
Result<std::vector<Event>> read_events(const Store& store);

}  // namespace perdure
