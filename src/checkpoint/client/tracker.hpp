#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "checkpoint/client/flush_pace.hpp"
#include "checkpoint/client/housekeeper.hpp"
#include "checkpoint/client/interval.hpp"
#include "checkpoint/client/ledger.hpp"
#include "checkpoint/client/safety.hpp"
#include "checkpoint/client/shard_writer.hpp"
#include "checkpoint/engine/dispatcher.hpp"
#include "checkpoint/stopping/liaison.hpp"

namespace perdure {

/// Follows each write of a rank from its copy until it is complete on every tier, or has failed.
/// It hands shards to the engine, exchanges tallies with the other ranks, and acts on the news.
///
/// Thread-safe, but the methods that take the group are for the application's thread.
class Tracker {
 public:
  Tracker(const Membership& member, SlotPool& pool);

  Dispatcher& dispatcher() { return dispatcher_; }
  Housekeeper& housekeeper() { return housekeeper_; }
  Changes& changes() { return changes_; }
  /// Raise it to show that slow work is getting somewhere.
  std::atomic<std::uint64_t>& activity() { return activity_; }

  /// Before the first write: gives the attempt redundancy.
  void take_duty(Duty duty, const net::Options& options);
  /// Has a duty done for a write that an earlier attempt took on every rank.
  void protect_restored(const Series& series, const WriteId& write, const Duty& duty);
  /// Before each write: learns whether it gets parity, and waits if that of earlier ones is behind.
  Status pace_parity();

  /// Before the first write: who hears of the job's progress, and may ask for a checkpoint.
  void report_to(std::shared_ptr<Liaison> liaison) { liaison_ = std::move(liaison); }
  /// See Session::on_fingerprinted.
  void on_prints(std::function<void(const ShardId&)> listener);

  // The life of a write.

  ShardId begin(const Series& series, std::uint64_t version);
  /// The earlier writes whose chunks a write may reuse; see ShardToFlush.
  std::vector<WriteId> bases_for(const ShardId& shard);
  /// The application has gone back to that write, so the next will be most like it.
  void note_restored(const Series& series, const WriteId& write);
  /// This rank has its shard. Starts the flush, and in `sync` mode returns how that went.
  Status hand_over(const ShardId& shard, WrittenShard written);
  /// Tells the others, without waiting, whether this rank took the write begun last.
  Status announce(Group& group, const Status& outcome, Duration blocked, WhenDecided when_decided);

  // Hearing from the other ranks.

  /// Acts on the tallies that have come back, waiting until at most `still_out` haven't.
  Status collect(std::size_t still_out);
  bool awaits_others();
  bool awaits_decision();
  bool is_acting_on_decision() const { return decisions_queued_ > 0; }
  Result<bool> due(Group& group);
  struct StopVote {
    bool stop = false;  ///< On any rank.
    /// Bounds on the ranks' sizes: the AND and the OR of all.
    std::uint64_t least_bytes = UINT64_MAX;
    std::uint64_t most_bytes = 0;
  };
  /// Casts this rank's vote, and gives the outcome of the one before.
  Result<StopVote> vote_on_stop(Group& group, StopVote mine);
  /// Collective. On return every write is decided, and all that any rank knew is known.
  Status synchronize(Group& group);

  // Predicting flushes, to the first tier below staging.

  /// About how many bytes earlier writes have yet to get there.
  std::uint64_t backlog();
  /// About how long until the oldest of those has, and frees its slot.
  std::optional<Duration> until_next_flush();
  /// Deletes, in the background, what was spilled for slots that have been let go.
  void free_spilled();

  // Waiting for flushes. These give up when nothing has moved for `timeout`.

  Status wait_until(const std::function<bool()>& condition);
  /// Makes wait_until look again.
  void notify();
  std::size_t tasks();
  std::uint64_t writes_announced();
  /// Flushes each series' newest version to the ledger's goals, if it isn't there or on its way.
  void flush_latest();
  /// Does that, and waits until they are on that tier, or on a lower one that is as safe.
  Status await_latest(Role role);
  /// Likewise gives it parity, unless it is to be durable.
  void protect_latest();
  /// Waits until no flush or duty is in progress.
  Status drain();
  /// Waits until none is on its way to that tier.
  Status await_flushes_to(Role role);
  /// Waits until no fingerprints are being taken.
  Status await_prints();
  /// Calls what is still waiting for a decision that will now never come.
  void give_up_decisions();
  /// Makes later flushes of a series' writes unnecessary, since its local shards are being deleted.
  void forget(const Series& series);
  /// The level of the safest tier if any write is complete.
  Level best_level();

  // Failures.

  void add_failure(const Error& error);
  /// The first background failure that no checkpoint has reported.
  std::optional<Error> take_failure_for_checkpoint();
  /// The first that no wait has. `collective` adds a checkpoint that only this rank failed to take.
  Status take_failure_for_wait(bool collective);
  /// Leaves for the next wait only what no checkpoint has reported.
  void forget_reported_failures();

 private:
  struct Round {
    std::unique_ptr<Reduction> reduction;
    std::uint64_t writes = 0;
    bool of_checkpoint = false;
    bool of_stop = false;
  };
  /// What the application's thread left with a write that isn't decided yet.
  struct Undecided {
    WhenDecided when_decided;
    Status outcome;
  };

  Status start_round(Group& group, bool of_checkpoint, bool in_collective_call,
                     std::optional<StopVote> vote = {});
  /// Waits for the last round that is about stopping, or the last that isn't. A step may start one
  /// of each, and waiting for both would make it a barrier.
  Status collect_last(bool of_stop);
  void learn(const Tally& all, bool of_checkpoint);
  void on_decision(const News::Decision& decision);
  void on_step(const StepOutcome& step);
  bool wants_persistent(const WriteEntry& entry) const;
  void submit(WriteEntry& entry, FlushTask task, std::shared_ptr<SlotFile> slot);
  /// False if no copy is left to flush.
  bool flush_late(WriteEntry& entry);
  // In tracker_parity.cpp.
  void protect(WriteEntry& entry, bool is_awaited);
  bool is_guarded(const Series& series, const WriteId& write);
  void follow_parity(const News& news);
  Status await_duties(std::size_t still_out);

  const Membership& member_;
  const Store& store_;
  SlotPool& pool_;
  std::atomic<std::uint64_t> activity_ = 0;
  std::atomic<int> decisions_queued_ = 0;

  /// Recursive, because in `sync` mode the engine and the housekeeper call back at once.
  std::recursive_mutex mutex_;
  std::condition_variable_any changed_;
  Ledger ledger_;
  std::optional<Safety> safety_;  ///< With the next two, only if the attempt has redundancy.
  Duty duty_;
  net::Options peer_options_;
  std::size_t duties_ = 0;  ///< In progress.
  std::size_t prints_ = 0;  ///< Likewise.
  std::function<void(const ShardId&)> on_prints_;
  std::shared_ptr<Liaison> liaison_;
  std::map<std::uint64_t, Undecided> undecided_;
  std::map<Series, Instant> last_persisted_;
  std::map<Series, WriteId> restored_;
  CheckpointCost cost_;
  FlushPace pace_;
  Instant last_checkpoint_;
  bool any_complete_ = false;
  std::optional<Error> for_checkpoint_;
  std::optional<Error> for_wait_;
  std::map<Series, Error> failed_here_;
  Status* sync_outcome_ = nullptr;  ///< Where a flush in the caller's thread reports.

  // The application's thread alone uses these.
  std::deque<Round> rounds_;
  Tally last_tally_;
  bool is_due_ = false;
  StopVote last_vote_;

  Changes changes_;
  Housekeeper housekeeper_;
  Dispatcher dispatcher_;
};

}  // namespace perdure
