#pragma once

// Where a cache is, as one node sees it, and how its nodes find each other.

#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "storage/store/store.hpp"
#include "training/models/roster.hpp"

namespace perdure::models {

/// A node-local folder that holds tensors.
struct Rack {
  std::string path;
  std::uint64_t capacity = 0;  ///< 0: whatever the machine can spare.
};

struct Peer {
  NodeId node = 0;
  std::string domain;
  std::string address;
  net::Secret secret{};
};

class Site {
 public:
  /// Makes no more than the store.
  static Result<Site> find(Settings settings, std::string cache, IfMissing if_missing,
                           const Environment& environment = {});

  const Settings& settings() const { return settings_; }
  const Series& series() const { return series_; }
  /// Its one lasting tier is the persistent one.
  const Store& store() const { return *store_; }
  Tier& tier() const { return store_->tier(Role::persistent); }
  /// Fastest first. The first also has the node's own files.
  const std::vector<Rack>& racks() const { return racks_; }
  /// Whether the racks are emptied when their keeper ends.
  bool is_private() const { return is_private_; }
  /// What a model that has been flushed survives: `durable`, or `staged` for a store in RAM.
  Level level() const { return store_->level(Role::persistent); }
  net::Options net_options(const net::Secret& secret) const;

  /// Makes a rack's folder, for this user alone.
  static Status make_rack(const Rack& rack);
  /// Locks a file in the first rack until the result is closed. `busy` if another process has it.
  Result<Descriptor> lock(std::string_view name, bool exclusively) const;
  /// With `create`, a node that has none gets one.
  Result<NodeId> own_node(IfMissing if_missing) const;

  /// Address files hold secrets, so only their owner can read them, and only the owner's count.
  /// In a pool, anyone with its secret can.
  Status announce(Peer peer) const;
  void withdraw(NodeId node) const;
  Result<Peer> find_peer(NodeId node) const;
  /// Sorted by node. Empty or `not_found` once the cache has been deleted.
  Result<std::vector<Peer>> list_peers() const;

 private:
  std::string peers_folder() const;
  std::string address_key(NodeId node) const;
  bool is_pooled() const;
  Status mask_secret(net::Secret& secret, std::uint64_t salt) const;
  Result<std::string> read_address(NodeId node) const;

  Settings settings_;
  Series series_;
  std::shared_ptr<const Store> store_;
  std::vector<Rack> racks_;
  bool is_private_ = true;
};

/// Held by a node's keeper.
inline constexpr std::string_view keeper_lock = "keeper.lock";
/// Shared by the processes that have the cache open on a node.
inline constexpr std::string_view users_lock = "users.lock";

/// Replaces a file at once, for its owner alone and without syncing.
Status write_private_file(const std::string& path, ByteView bytes);

}  // namespace perdure::models
