#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "analysis/events/event.hpp"
#include "base/file_system.hpp"

namespace perdure {

/// Puts any number of events in order, in bounded memory: sorted batches go to a file, and are
/// merged at the end. The order is by process and start. Of those that start together, phases come
/// first, outer before inner, and the others stay as they were added.
class EventSorter {
 public:
  /// With its key, an event takes 104 bytes.
  static constexpr std::size_t default_batch = std::size_t{1} << 18U;

  /// `spill` is empty, and open for writing and reading.
  explicit EventSorter(std::unique_ptr<File> spill, std::size_t batch_events = default_batch);

  Status add(const TraceEvent& event, bool is_phase);
  /// Only once.
  Status drain(const std::function<Status(TraceEvent&)>& visit);

 private:
  struct Key {
    TraceId process = no_id;
    std::uint32_t index = 0;
    std::int64_t start_ns = 0;
    std::int64_t phase_end_ns = 0;  ///< The lowest number, for what is not a phase.
  };
  /// Consecutive events of one process in one batch.
  struct Piece {
    TraceId process = no_id;
    std::uint32_t batch = 0;
    std::uint64_t offset = 0;
    std::size_t size = 0;
  };
  class Cursor;

  Status spill_batch();
  Status merge(std::span<const Piece> pieces, const std::function<Status(TraceEvent&)>& visit);

  std::unique_ptr<File> spill_;
  std::size_t batch_events_;
  std::vector<TraceEvent> events_;
  std::vector<Key> keys_;
  std::vector<Piece> pieces_;
  Bytes packed_;
  std::uint64_t spilled_bytes_ = 0;
  std::uint32_t batches_ = 0;
};

}  // namespace perdure
