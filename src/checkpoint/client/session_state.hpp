#pragma once

#include <unistd.h>

#include "checkpoint/client/checkpoint_flow.hpp"
#include "checkpoint/client/peers.hpp"
#include "checkpoint/client/session.hpp"
#include "checkpoint/client/stopper.hpp"
#include "checkpoint/client/trials.hpp"
#include "checkpoint/client/write_tracking.hpp"

namespace perdure {

/// The parts of a session, in the order in which they depend on each other.
class Session::State {
 public:
  State(std::unique_ptr<Group> ranks, Membership membership)
      : group(std::move(ranks)),
        member(std::move(membership)),
        tracking(member.settings.write_tracking, /*warns=*/member.leads_node()) {}

  void start();
  std::size_t copying_threads() const;
  /// Collective.
  Status meet_peers();
  /// Collective. One rank of each node starts the daemon, and the others then find it running.
  void connect_to_daemon();
  Status begin(const Series& series, std::uint64_t version, std::uint64_t size);
  /// Tracking only saves time, so running out of memory for it mustn't fail a checkpoint.
  void track(const std::function<void()>& action);
  /// Passes on an outcome. Any failure may have come from damage to a slot.
  Status noted(Status outcome);
  Result<Taken> noted(Result<Taken> taken);
  /// Collective, unless the search is by a group of this rank `alone`.
  Result<RecoveryContext> begin_search(const VersionQuery& query, Group* alone);
  void note_found(const Series& series, const WriteId& write, const ShardReader* shard);
  Status drain_housekeeping();
  /// Gets this rank's newest versions to the lowest tier. What has failed is tried once more.
  Status flush_here(bool together);
  /// Collective. Fails only if the ranks can't talk; what they agreed on is in `agreed`.
  Status settle(bool drain, Status& agreed);
  /// The same with no other rank.
  Status settle_alone();
  /// Stops the threads, and frees the memory that nothing needs.
  void stop(bool is_drained = false);

  const pid_t process = ::getpid();
  std::unique_ptr<Group> group;
  const Membership member;
  WriteTracking tracking;
  std::optional<SlotPool> pool;
  Trials trials{member, [this](const Series& series, const WriteId& write) {
                  if (pool) pool->pass_over(series, write);
                }};
  std::optional<Tracker> tracker;
  std::optional<CheckpointFlow> flow;
  std::optional<Peers> peers;
  std::optional<Stopper> stopper;
  std::optional<Role> suspended_to;
  bool expects_same_command = true;
  bool closed = false;
  bool stuck = false;  ///< A thread is held up in the kernel, so none can be joined.

 private:
  Status connect();
};

}  // namespace perdure
