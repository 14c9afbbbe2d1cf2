#pragma once

#include "checkpoint/client/housekeeper.hpp"
#include "checkpoint/client/ledger.hpp"
#include "checkpoint/client/peers.hpp"
#include "checkpoint/client/safety.hpp"
#include "storage/store/shard_copy.hpp"

namespace perdure {

/// Stands in for Session and Tracker, whose threads and shared memory 10,000 nodes can't have. It
/// calls the parts below them in the same order, on the caller's fiber, for the series "s".
class SimulatedRank {
 public:
  /// Collective. A shard has a few bytes of its own, and then `zeros`, which take no space.
  static Result<std::unique_ptr<SimulatedRank>> open(Group& group, const Settings& settings,
                                                     const Environment& environment,
                                                     std::uint32_t zeros);

  const Membership& member() const { return member_; }

  /// Begins a write, and puts the shard on those tiers. Where packs are aggregated, the node's
  /// leader writes the persistent tier's, as the daemon would.
  Status store(std::uint64_t version, const std::vector<Role>& targets);
  const ShardId& last_shard() const { return writing_->shard; }
  /// Does this rank's duty for it, if it has one.
  Status protect(const std::function<bool()>& await_shard);
  /// Collective. Exchanges tallies, and then records and prunes.
  Status conclude();

  /// Collective. Fails unless it restores that version, and returns the tier that it read.
  Result<Role> restore(std::uint64_t version);

 private:
  SimulatedRank(Group& group, Membership member, std::uint32_t zeros);
  std::unique_ptr<ShardCopy> shard_of(std::uint32_t rank) const;
  Status do_duty_for(const WriteId& write, const Duty& duty, std::function<bool()> await_shard);

  Group& group_;
  const Membership member_;
  const Store& store_;
  std::uint32_t zeros_;
  Ledger ledger_;
  Safety safety_;
  WriteEntry* writing_ = nullptr;
  std::optional<WriteId> restored_;
  Status background_;
  Housekeeper housekeeper_;
  Dispatcher dispatcher_;
  Peers peers_;
};

}  // namespace perdure
