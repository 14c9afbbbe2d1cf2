#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/file_system.hpp"
#include "base/settings.hpp"
#include "net/network.hpp"
#include "storage/format/names.hpp"
#include "storage/modules/modules.hpp"
#include "storage/tiers/tier.hpp"

namespace perdure {

/// One of a store's tiers, fastest first. The named ones lie between scratch and persistent. No
/// store has `peers`, which stands for other nodes' tiers.
enum class Role : std::uint8_t { staging, scratch, first_named, peers = 254, persistent = 255 };

constexpr Role named_role(std::size_t index) {
  return static_cast<Role>(static_cast<std::size_t>(Role::first_named) + index);
}

/// How safe a version is. The numbers are those of the C API.
enum class Level : std::uint8_t { none = 0, staged = 1, local = 2, redundant = 3, durable = 4 };

/// Store::name_of also knows the named ones.
std::string_view name_of(Role role);
std::string_view name_of(Level level);

/// The seams that tests replace. Staging is always real shared memory.
struct Environment {
  FileSystem* files = &real_file_system();
  Clock* clock = &real_clock();
  net::Network* network = &net::real_network();
  /// If set, it counts all that a Store reads from its tiers, except for slots, which are mapped.
  std::shared_ptr<std::atomic<std::uint64_t>> bytes_read;
};

struct NamedTier : TierSettings {
  bool in_memory = false;

  bool operator==(const NamedTier&) const = default;
};

/// How chunks are written.
struct WritePolicy {
  bool incremental = true;
  Duration max_chunk_age{0};  ///< 0 for any.
  Compression compression = Compression::off;
  bool aggregated = false;
  std::uint32_t threads = 1;  ///< That may encode one pack's chunks.
  std::vector<ModuleSettings> modules;

  bool operator==(const WritePolicy&) const = default;
};

/// Where a store's tiers are, as seen from one node. A path is empty where there is no such tier.
struct StoreAddress {
  std::string staging;
  std::string scratch;  ///< Empty if the named scratch is in RAM, and so serves as staging.
  std::string persistent;
  std::string events;            ///< The event log's folder.
  bool staging_is_kept = false;  ///< It is the user's named scratch, not a private folder.
  bool persistent_in_memory = false;
  bool persistent_is_off = false;  ///< It is read, but nothing is flushed to it.
  std::uint64_t id = 0;            ///< The store's random id.
  std::vector<NamedTier> named;    ///< Each `path` is that of this store's folder on the tier.
  std::uint64_t persistent_bandwidth = 0;
  WritePolicy policy;
  std::vector<std::string> credentials;  ///< As in TierSource.
  Duration timeout = std::chrono::minutes(10);
  std::uint32_t ranks = 1;                ///< Of the job.
  std::vector<std::uint32_t> node_ranks;  ///< Those on this node, in order. Empty for a tool.

  bool operator==(const StoreAddress&) const = default;
};

enum class IfMissing : std::uint8_t { create, fail };

/// Finds the tiers that `settings` lead to, checking the store's format. With `fail`, it writes
/// nothing, and a folder that isn't a store is `not_found`.
Result<StoreAddress> locate_store(const Settings& settings, const Environment& environment,
                                  IfMissing if_missing);

/// Checks the file that identifies the store, and with `repair` writes a damaged one anew.
/// `is_scratch` says that the store has no persistent tier, which the new file then records.
Status check_identity(Tier& tier, bool repair, bool is_scratch = false);

/// Clears away what processes left that died while creating the store, which must now exist.
void remove_unfinished_identities(Tier& tier);

/// The kind of file that holds a shard's manifest on that tier.
constexpr ShardFile shard_file_of(Role role) {
  return role == Role::staging ? ShardFile::slot : ShardFile::pack;
}

/// The tiers of one store. Thread-safe.
class Store {
 public:
  /// Does no I/O.
  explicit Store(StoreAddress address, Environment environment = {});
  Store(Store&& other) noexcept;
  Store& operator=(Store&& other) noexcept;
  ~Store();

  const StoreAddress& address() const { return address_; }
  const Environment& environment() const { return environment_; }
  Clock& clock() const { return *environment_.clock; }

  bool has(Role role) const { return tiers_.contains(role); }
  /// Requires has(role).
  Tier& tier(Role role) const { return *tiers_.at(role); }
  /// Those that it has, fastest first.
  const std::vector<Role>& roles() const { return roles_; }
  /// The tiers below staging that whole shards are flushed to, fastest first.
  const std::vector<Role>& flush_targets() const { return flush_targets_; }
  /// The last of those, or else staging.
  Role lowest() const { return flush_targets_.empty() ? Role::staging : flush_targets_.back(); }

  /// Null unless it is a named tier.
  const NamedTier* named(Role role) const;
  std::string_view name_of(Role role) const;
  std::optional<Role> find_role(std::string_view name) const;
  /// Whether all nodes see the same files there.
  bool is_shared(Role role) const;
  /// What a complete version on that tier survives.
  Level level(Role role) const;
  /// Bytes a second for this thread beside the node's other writers, even if it is writing itself.
  std::optional<double> write_speed(Role role) const;
  /// How many more bytes this node may put there, by its capacity and its free space. May do I/O.
  std::uint64_t room(Role role) const;

  /// Remembers which aggregated pack has a shard, which spares find_shard a listing. Only a rank's
  /// last note in a series is kept.
  void note_pack(const ShardId& shard, const ShardFileName& file) const;
  std::optional<ShardFileName> noted_pack(const ShardId& shard) const;

  /// Loads them at the first call. They live as long as the store.
  Result<const Modules*> modules() const;

  /// "persistent tier: " and the like before the message. It names `role`, unless the error's path
  /// is on another tier, as when a flush can't read its source.
  [[nodiscard]] Error on_tier(Role role, const Error& error) const;

 private:
  struct Shared;

  void add_tier(Role role, const std::string& path, bool is_flushed_to);

  StoreAddress address_;
  Environment environment_;
  std::unique_ptr<Shared> shared_;  ///< What is made on demand.
  std::map<Role, std::unique_ptr<Tier>> tiers_;
  std::vector<Role> roles_;
  std::vector<Role> flush_targets_;
};

}  // namespace perdure
