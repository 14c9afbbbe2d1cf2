#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "checkpoint/client/group.hpp"
#include "storage/store/shard_reader.hpp"

namespace perdure {

class Atlas;
class Encoder;
class Peers;
struct Inventory;
struct Recipe;

/// What the ranks together can tell about a write before reading it.
struct Whereabouts {
  /// Unless every shard is there to be read: one that isn't, as an error fit for a user.
  Status all_present;
  bool remembered = false;  ///< Something other than a commit record shows that it was complete.
};

/// Finds the shards of one write for a job's ranks, however many those are: on their own tiers, on
/// other nodes, or in parity. Every method is collective, and fails only if the ranks can't talk.
/// Readers may outlive it.
class ShardFinder {
 public:
  /// Without `peers`, it looks only at each rank's own tiers.
  ShardFinder(const Store& store, Group& group, Series series, WriteId write, std::size_t threads,
              Peers* peers = nullptr);
  ~ShardFinder();

  /// Comes first, and gives every rank the same answer.
  Result<Whereabouts> survey();

  using Opened = std::vector<Result<std::unique_ptr<ShardReader>>>;
  /// Opens the shards that this rank names, which may be any or none. Reads only their manifests,
  /// except that a rank takes its own shard in if its node is to keep it.
  Result<Opened> open(std::span<const std::uint32_t> shards);

  /// For the write that has been accepted: puts every shard on a node, and has the redundancy made
  /// anew in the background if any of it is lost or out of place.
  Status settle();

 private:
  std::vector<std::uint32_t> shards_to_look_for() const;
  Status look_by_name() const;
  Bytes report() const;
  bool is_remnant(Role role) const;
  Inventory list_shared(Role role);
  Bytes draw_atlas(const std::vector<Bytes>& reports);
  bool needs_servers(const std::vector<Bytes>& requests) const;
  void encode_packs(Encoder& out, std::uint32_t shard, const Recipe& recipe) const;
  std::vector<Bytes> answer(const std::vector<Bytes>& requests) const;
  std::vector<std::uint32_t> choose_homes() const;
  Status take_in(const Bytes& assigned);

  const Store& store_;
  Group& group_;
  Series series_;
  WriteId write_;
  std::size_t threads_;
  Peers* peers_;
  bool uses_atlas_ = false;
  bool stays_on_nodes_ = false;                 ///< The write is to have redundancy again.
  std::unique_ptr<Atlas> atlas_;                ///< On rank 0.
  std::map<std::uint32_t, std::string> packs_;  ///< Likewise: the aggregated ones, by shard.
};

}  // namespace perdure
