#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "base/worker.hpp"
#include "checkpoint/client/membership.hpp"
#include "checkpoint/client/pruner.hpp"
#include "storage/store/event_log.hpp"
#include "storage/store/holds.hpp"

namespace perdure {

/// A rank's slow work on the store, kept off the application's thread unless the mode is `sync`:
/// holds, commit records, pruning, the event log, and what dead jobs left. Rank 0 looks after the
/// persistent tier, and one rank of each node after that node's tiers. Thread-safe.
class Housekeeper {
 public:
  struct Callbacks {
    std::function<void(const Error&)> on_failure;
    /// Whether some rank may still be flushing a write of this attempt.
    std::function<bool(const WriteId&)> is_unsettled;
    /// As Safety::is_guarded, or it may yet be. Always false without redundancy.
    std::function<bool(const Series&, const WriteId&)> is_guarded;
  };

  Housekeeper(const Membership& member, Callbacks callbacks);

  Holds& holds() { return holds_; }
  /// Runs a job after those before it. Its error is logged, and is a background failure.
  void post(std::function<Status()> job);
  void log(Event event);
  /// False if a job makes no headway in time.
  [[nodiscard]] bool drain();

  /// Flushes what dead jobs left on this node, and frees what other stores' jobs no longer need.
  void adopt();
  /// Frees the slots that dead jobs left, now that no restore will want them. Acts once.
  void reclaim_once();
  /// The holds now taken for reading last until a write from `sequence` on is complete, which
  /// shows that every rank has finished reading.
  void begin_reading(std::uint64_t sequence);
  void end_reading_before(std::uint64_t sequence);
  /// Before each write: makes sure that other jobs can see that this attempt writes the series.
  void claim(const Series& series);
  /// The same on the caller's thread, for a write that is about to stream to a tier.
  void claim_now(const Series& series);
  /// Every rank's shard of a write has reached a tier.
  void completed(Role role, const Series& series, const WriteId& write, std::uint64_t bytes);
  /// Every rank has done its duty for a write.
  void record_redundancy(const ShardId& shard);
  /// Frees what the node has kept of a series only while that was guarded.
  void release_guarded(const Series& series);
  /// No tally will say when this write is whole on the persistent tier, so rank 0 goes and looks,
  /// now and each time that another joins it.
  void look_for(const Series& series, const WriteId& write);
  /// A write that some rank didn't get to that tier is complete on one that is as safe. Nothing is
  /// committed or pruned on the first meanwhile, so this deletes the attempt's earlier such writes.
  void bypassed(Role role, const Series& series, const WriteId& write);
  /// That tier is full, so deletes the files that earlier jobs began there and didn't finish. It
  /// isn't done sooner, since their daemon may still be writing.
  void make_room(Role role, const Series& series);
  /// Deletes this rank's shard and parity of a write that will never be complete.
  void abandon(const ShardId& shard);
  /// The same for its fingerprints, once no rank is writing any.
  void abandon_prints(const ShardId& shard);
  /// Prunes again where a write was spared while its fingerprints may have been in progress, and
  /// where later writes outran a prune.
  void finish_pruning();

 private:
  bool looks_after(Role role) const;

  const Membership& member_;
  const Store& store_;
  Callbacks callbacks_;
  Holds holds_;
  EventLog events_;
  std::mutex mutex_;
  std::deque<Series> claimed_;
  /// Completed writes wait here, so that many that come quickly share one prune.
  std::map<Pruner::Shelf, std::vector<WriteId>> uncommitted_;
  std::optional<std::uint64_t> reading_until_;
  bool reclaimed_ = false;
  Pruner pruner_;  ///< For jobs alone.
  Worker worker_;
};

}  // namespace perdure
