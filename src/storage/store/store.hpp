#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/file_system.hpp"
#include "base/settings.hpp"
#include "storage/format/names.hpp"
#include "storage/tiers/tier.hpp"

namespace perdure {

/// What a tier is for, fastest first.
enum class Role : std::uint8_t { staging, scratch, persistent };

inline constexpr std::array all_roles{Role::staging, Role::scratch, Role::persistent};

/// How safe a version is. The numbers are those of the C API.
enum class Level : std::uint8_t { none = 0, staged = 1, local = 2, redundant = 3, durable = 4 };

std::string_view name_of(Role role);
std::string_view name_of(Level level);

/// The seams that tests replace. Staging is always real shared memory.
struct Environment {
  FileSystem* files = &real_file_system();
  Clock* clock = &real_clock();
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

  const StoreAddress& address() const { return address_; }
  const Environment& environment() const { return environment_; }
  Clock& clock() const { return *environment_.clock; }

  bool has(Role role) const { return tiers_[static_cast<std::size_t>(role)] != nullptr; }
  /// Requires has(role).
  Tier& tier(Role role) const { return *tiers_[static_cast<std::size_t>(role)]; }
  /// Those that it has, fastest first.
  const std::vector<Role>& roles() const { return roles_; }
  /// The tiers below staging that checkpoints are flushed to, fastest first.
  const std::vector<Role>& flush_targets() const { return flush_targets_; }
  /// What a complete version on that tier survives.
  Level level(Role role) const;

  /// "persistent tier: " and the like before the message. It names `role`, unless the error's path
  /// is on another tier, as when a flush can't read its source.
  [[nodiscard]] Error on_tier(Role role, const Error& error) const;

 private:
  StoreAddress address_;
  Environment environment_;
  std::array<std::unique_ptr<Tier>, all_roles.size()> tiers_;
  std::vector<Role> roles_;
  std::vector<Role> flush_targets_;
};

}  // namespace perdure
