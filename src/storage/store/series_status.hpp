#pragma once

// How far behind a job's safe copies are, for monitoring.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "storage/store/event_log.hpp"

namespace perdure {

/// A write of which this node sees at least one shard.
struct SeenWrite {
  WriteId write;
  bool safe = false;  ///< Whole on the tier with the best level, and with readable manifests.
  std::uint64_t bytes = 0;
  WallTime written;
  bool is_redundant = false;  ///< It is safe by that, as there is no shared tier.
};

struct SeriesStatus {
  Series series;
  std::optional<SeenWrite> newest_safe;
  /// Taken after that one. The bytes are an estimate where shards are on other nodes.
  std::uint64_t backlog_versions = 0;
  std::uint64_t backlog_bytes = 0;
  std::optional<Event> last_error;  ///< Of this series, or of a job as a whole.
  bool recovered = false;           ///< A later version has become safe since that error.
};

/// `writes` and `events` are oldest first, and `events` may be of any series. The events add the
/// writes that are still on other nodes.
SeriesStatus derive_status(const Series& series, std::span<const SeenWrite> writes,
                           std::span<const Event> events, Level best);

/// The status of each series that has a version, a backlog or an error that is still open, where
/// `safe_tier` is the lowest tier that jobs write to. Reads no chunks.
Result<std::vector<SeriesStatus>> read_status(const Store& store, Role safe_tier,
                                              std::span<const Event> events);

}  // namespace perdure
