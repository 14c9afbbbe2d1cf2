#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "checkpoint/elastic/census.hpp"
#include "checkpoint/elastic/transfer.hpp"

namespace perdure {

/// One write, as a job of any number of ranks reads it. Only rank 0's work grows with that number.
class StoredVersion {
 public:
  StoredVersion(const Store& store, Group& group, Candidate candidate)
      : store_(store), group_(group), shards_(group, std::move(candidate)) {}

  ShardSet& shards() { return shards_; }
  const WriteId& write() const { return shards_.write(); }

  /// Collective. Checks every chunk, each on one rank, and learns what the write holds.
  Status inspect();
  /// Collective. Works out where the wishes are met from, and checks those chunks unless inspect
  /// has. It touches no buffer. What doesn't fit is a `mismatch`. The transfer refers to this.
  Result<std::unique_ptr<Transfer>> prepare(const std::vector<Wish>& wishes);
  /// Collective. The same without the checks, so that damage shows only when the transfer fills.
  Result<std::unique_ptr<Transfer>> plan(const std::vector<Wish>& wishes);

  // These require inspect.

  /// This rank's own regions, or on another number of ranks the boxes as whole arrays and rank 0's
  /// regions; then any that are replicated, and its share of each list.
  const std::vector<SharedInfo>& regions() const { return regions_; }
  /// Null if there is none.
  SharedInfo find(std::string_view name) const;
  /// Copies one of those, but for its ghosts, if that takes no other rank.
  Status read(const SharedInfo& region, std::byte* buffer);

 private:
  /// Collective. The plan of a job whose every rank finds all that it wants in its own shard.
  Result<std::optional<RankPlan>> plan_alone(const std::vector<Wish>& wishes);
  /// Collective.
  Status take_census(bool check_chunks);
  /// Collective. Rank 0 makes a plan for each rank.
  Result<RankPlan> deal_plans(const std::function<Result<std::vector<RankPlan>>()>& make);
  Result<RankPlan> plan_together(const std::vector<Wish>& wishes);
  /// Collective. Gives every rank the small regions that are the same for all.
  Status fetch_small(const std::vector<Grant>& views);
  void show(SharedInfo region);

  const Store& store_;
  Group& group_;
  ShardSet shards_;
  bool is_checked_ = false;
  bool has_census_ = false;
  std::optional<Census> census_;  ///< On rank 0.
  std::vector<SharedInfo> regions_;
  std::map<std::string, std::size_t, std::less<>> by_name_;
  std::map<std::string, Bytes, std::less<>> small_;
};

}  // namespace perdure
