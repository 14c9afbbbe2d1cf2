#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "checkpoint/client/recovery.hpp"

namespace perdure {

/// The shards of one write, of which a rank keeps only a few open however many it reads.
class ShardSet {
 public:
  ShardSet(Group& group, Candidate candidate) : group_(group), candidate_(std::move(candidate)) {}

  Group& group() const { return group_; }
  const WriteId& write() const { return candidate_.write; }
  std::size_t threads() const { return candidate_.threads; }
  /// Whether the job has as many ranks as wrote it.
  bool has_same_ranks() const { return write().ranks == group_.size(); }
  /// This rank's turn of the shards, of which each falls to one rank.
  std::vector<std::uint32_t> dealt() const;
  /// The shard with this rank's number. It is null until it has been visited, and then stays open.
  ShardReader* own() const;

  /// Collective. Visits the shards that this rank names, each once and in that order, until one
  /// fails. All ranks get the same outcome.
  Status for_each(std::span<const std::uint32_t> shards,
                  const std::function<Status(ShardReader&)>& visit);

 private:
  /// Collective. Fails only if the ranks can't talk.
  Status open(std::span<const std::uint32_t> batch, Status& outcome);

  Group& group_;
  Candidate candidate_;
  std::map<std::uint32_t, std::unique_ptr<ShardReader>> open_;
};

}  // namespace perdure
