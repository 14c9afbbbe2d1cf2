#pragma once

#include "training/redo/row_index.hpp"

namespace perdure::tables {

/// A log as it stands, whether new or recovered.
struct LogState {
  std::unique_ptr<RowIndex> index;
  Progress progress;
  Position start;  ///< Of what the next recovery would replay.
  Position end;
  std::uint32_t newest = 0;  ///< The highest number that a segment has had.
  std::uint64_t replayed_bytes = 0;
  double replay_seconds = 0;
};

/// Loads the index and replays the log, up to a tail that was never synced. Damage before that is
/// an error that changes nothing; or with `repairs`, where the log now ends.
Result<LogState> recover(const LogFolder& folder, const Survey& survey, const Layout& wanted,
                         bool repairs);

}  // namespace perdure::tables
