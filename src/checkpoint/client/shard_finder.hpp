#pragma once

#include <memory>
#include <span>
#include <vector>

#include "checkpoint/client/group.hpp"
#include "storage/store/shard_reader.hpp"

namespace perdure {

/// What the ranks together can tell about a write before reading it.
struct Whereabouts {
  /// Unless every shard is there to be read: one that isn't, as an error fit for a user.
  Status all_present;
  bool remembered = false;  ///< Something other than a commit record shows that it was complete.
};

/// Finds the shards of one write for a job's ranks, however many those are. Every method is
/// collective, and fails only if the ranks can't talk. Readers may outlive it.
class ShardFinder {
 public:
  ShardFinder(const Store& store, Group& group, Series series, WriteId write, std::size_t threads);

  /// Comes first, and gives every rank the same answer.
  Result<Whereabouts> survey();

  using Opened = std::vector<Result<std::unique_ptr<ShardReader>>>;
  /// Opens the shards that this rank names, which may be any or none. Reads only their manifests.
  Result<Opened> open(std::span<const std::uint32_t> shards);

 private:
  const Store& store_;
  Group& group_;
  Series series_;
  WriteId write_;
  std::size_t threads_;
};

}  // namespace perdure
