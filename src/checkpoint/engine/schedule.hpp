#pragma once

#include <map>
#include <span>
#include <vector>

#include "checkpoint/engine/flush_task.hpp"

namespace perdure {

/// The next step of a task that an engine has.
struct QueuedStep {
  const FlushTask* task = nullptr;
  bool running = false;
  /// The ranks whose shards are to share a pack with this one on the persistent tier, if any.
  std::span<const std::uint32_t> company;
  bool is_impatient = false;  ///< It waits no longer for those that haven't submitted theirs.
};

/// Chooses what an engine does next, with no I/O and no threads. Each rank's steps to one tier run
/// in the order submitted, and others run side by side. Fingerprints count as a tier of their own,
/// and come after data.
class Schedule {
 public:
  void note_submitted(const ShardId& shard, bool takes_prints = false);
  /// The rank will submit nothing more. `of` is how many its node has.
  void note_left(const Attempt& attempt, std::uint32_t rank, std::size_t of);

  /// The steps to run now as one, by rank, as indices into `steps`, which is in the order
  /// submitted.
  std::vector<std::size_t> next(std::span<const QueuedStep> steps) const;

 private:
  bool may_yet_submit(const FlushTask& like, std::uint32_t rank) const;

  /// The sequence numbers from which a rank may still submit.
  struct ToCome {
    std::uint64_t shards = 0;
    std::uint64_t prints = 0;
  };

  std::map<Attempt, std::map<std::uint32_t, ToCome>> to_come_;
};

}  // namespace perdure
