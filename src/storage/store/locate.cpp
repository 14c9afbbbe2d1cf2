// Finds a store's tiers from its settings, and keeps the file that identifies it.

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "base/location.hpp"
#include "base/log.hpp"
#include "storage/format/envelope.hpp"
#include "storage/format/names.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/store.hpp"
#include "storage/tiers/bucket_tier.hpp"
#include "storage/tiers/open_tier.hpp"
#include "storage/tiers/pool_tier.hpp"

namespace perdure {
namespace {

constexpr std::uint64_t most_identity_bytes = 64 * kib;
constexpr std::string_view role_attribute = "role";

struct Identity {
  std::uint64_t id = 0;
  bool is_scratch = false;  ///< Made by a job that has no persistent tier.
};

using OpenTier = std::function<std::unique_ptr<Tier>(const std::string& path)>;

const std::string& root_of(const Settings& settings) {
  return settings.persistent.empty() ? settings.scratch : settings.persistent;
}

std::uint64_t hash_of_path(const std::string& path) {
  if (is_tier_url(path)) return hash_bytes(bytes_of(without_options(path))).low;
  std::error_code failure;
  const std::string resolved = std::filesystem::weakly_canonical(path, failure).string();
  return hash_bytes(bytes_of(failure ? path : resolved)).low;
}

/// A store's folder in a scratch or on a named tier. It goes by the store's path, not its id, so
/// that it can still restore when the store is lost. But a bucket's URL may be a store on each of
/// several servers, which only their ids tell apart.
std::string own_folder_name(const Settings& settings, std::uint64_t id) {
  const std::string& root = root_of(settings);
  return scratch_folder_name(::geteuid(), hash_of_path(root) ^ (is_s3_url(root) ? id : 0));
}

Result<Identity> read_identity(Tier& tier) {
  const std::string key(identity_key);
  PERDURE_ASSIGN(const Bytes bytes, tier.get(key, most_identity_bytes));
  PERDURE_ASSIGN(const ByteView payload, open_envelope(magic::store, bytes, tier.locate(key)));
  Decoder in(payload);
  const std::uint64_t id = in.fixed64();
  return Identity{id, in.attributes()[std::string(role_attribute)] == name_of(Role::scratch)};
}

Status write_identity(Tier& tier, const Identity& identity, const PutOptions& options) {
  Encoder out;
  out.fixed64(identity.id);
  const Role role = identity.is_scratch ? Role::scratch : Role::persistent;
  out.attributes({{std::string(role_attribute), std::string(name_of(role))}});
  return tier.put(std::string(identity_key), seal_envelope(magic::store, out.bytes()), options);
}

/// Stands in for one that is damaged or can't be written, since the versions are still good.
Identity identity_by_path(const Tier& tier, bool is_scratch) {
  return {hash_of_path(tier.locate("")), is_scratch};
}

Error not_a_store(Tier& tier) {
  const std::string path = tier.locate("");
  if (const auto facts = tier.facts(); !facts.ok()) {
    const int cause = facts.error().system_error;
    return cause == 0 ? facts.error() : system_failure("open the store", path, cause);
  }
  return {ErrorKind::not_found,
          fmt::format("{} is not a Perdure store: it has no {}", path, identity_key), path};
}

/// A job that has switched libraries restarts from these, also where it can't write.
bool has_veloc_files(Tier& tier) {
  return std::ranges::any_of(tier.list("").value_or({}),
                             [](const TierEntry& entry) { return entry.name.ends_with(".dat"); });
}

/// Only a scratch in memory has any, so they tell what a lost identity said.
bool has_slots(Tier& tier) {
  for (const Series& series : list_all_series(tier).value_or({})) {
    const SeriesListing listing = list_writes(tier, series).value_or({});
    for (const auto& [write, listed] : listing.writes) {
      const auto files = list_shard_files(tier, series, write).value_or({});
      if (!files.empty()) return files.front().kind == ShardFile::slot;
    }
  }
  return false;
}

Result<Identity> find_identity(Tier& tier, bool is_scratch, IfMissing if_missing) {
  Result<Identity> found = read_identity(tier);
  if (found.ok() && is_pool_url(tier.locate(""))) {
    // The name is there, so this writes nothing. Through fewer pools, writes would be less safe.
    if (const Status alike = tier.create(); alike.is(ErrorKind::mismatch)) return alike.error();
  }
  Status created;
  if (found.is(ErrorKind::not_found) && if_missing == IfMissing::create) {
    created = tier.create();
    if (created.ok()) {
      created = write_identity(tier, {random_id(), is_scratch}, {.only_if_absent = true});
    }
    // The winner of a race may have cleared our unfinished file away.
    const bool lost_race = created.is(ErrorKind::exists) || created.is(ErrorKind::not_found);
    if (!created.ok() && !lost_race && !created.is(ErrorKind::denied) &&
        !created.is(ErrorKind::no_space)) {
      return created.error();  // Its name may be there, but not synced.
    }
    found = read_identity(tier);  // Another process may have won the race.
  }
  if (found.is(ErrorKind::damaged)) {
    warn(found.error().message +
         "; versions that were only in staging can't be found without it, and `perdure verify "
         "--repair` writes it anew for those to come");
    return identity_by_path(tier, is_scratch || has_slots(tier));
  }
  if (!found.is(ErrorKind::not_found)) return found;
  if (!list_all_series(tier).value_or({}).empty())
    return identity_by_path(tier, is_scratch || has_slots(tier));
  if (created.ok()) return not_a_store(tier);
  if (has_veloc_files(tier)) return identity_by_path(tier, is_scratch);
  return created.error();
}

/// A copy of a store has its id, and must not see its staging. A store that was moved must, so it
/// takes over a folder of its id whose link no longer leads to another such store.
std::string find_staging_folder(const std::string& staging_dir, const std::string& root,
                                std::uint64_t id, const OpenTier& open) {
  std::string own = staging_dir + '/' + staging_folder_name(::geteuid(), id, hash_of_path(root));
  if (real_file_system().exists(own).value_or(false)) return own;
  std::string abandoned;
  for (const DirectoryEntry& entry : real_file_system().list(staging_dir).value_or({})) {
    if (parse_staging_folder(entry.name, ::geteuid()) != id) continue;
    const std::filesystem::path folder = staging_dir + '/' + entry.name;
    std::error_code failure;
    const std::string linked = std::filesystem::read_symlink(folder / store_link, failure);
    if (failure) continue;
    if (std::filesystem::equivalent(linked, root, failure)) return folder;
    const Result<Identity> there = read_identity(*open(linked));
    if (there.is(ErrorKind::not_found) || (there.ok() && there->id != id)) abandoned = folder;
  }
  return abandoned.empty() ? own : abandoned;
}

/// Puts a named scratch in the address: as staging if it is in RAM.
Status place_scratch(StoreAddress& address, const std::string& path, Tier& tier) {
  PERDURE_ASSIGN(const VolumeFacts facts, tier.facts());
  (facts.in_memory ? address.staging : address.scratch) = path;
  address.staging_is_kept = facts.in_memory;
  return {};
}

/// Jobs with different stores may name one scratch, so each gets a folder in it.
Status add_scratch_of_store(StoreAddress& address, const Settings& settings, const OpenTier& open,
                            IfMissing if_missing) {
  const std::string path = settings.scratch + '/' + own_folder_name(settings, address.id);
  const auto tier = open(path);
  if (if_missing == IfMissing::create) PERDURE_TRY(tier->create());
  const Status placed = place_scratch(address, path, *tier);
  return placed.is(ErrorKind::not_found) && if_missing == IfMissing::fail ? Status{} : placed;
}

/// Each store has a folder of its own on a named tier, as it has in scratch.
Status add_named_tiers(StoreAddress& address, const Settings& settings, const OpenTier& open,
                       IfMissing if_missing) {
  for (const TierSettings& given : settings.tiers) {
    NamedTier named{given};
    named.path = path_within(named.path, own_folder_name(settings, address.id));
    const auto tier = open(named.path);
    const Status made = if_missing == IfMissing::create ? tier->create() : Status{};
    const Result<VolumeFacts> facts = made.ok() ? tier->facts() : made.error();
    if (facts.is(ErrorKind::not_found) && if_missing == IfMissing::fail) continue;
    if (!facts.ok()) return facts.error().within(given.name + " tier");
    named.in_memory = facts->in_memory;
    address.named.push_back(std::move(named));
  }
  const bool is_lowest = address.persistent.empty() || address.persistent_is_off;
  if (is_lowest && !address.named.empty() && !address.named.back().keep) {
    address.named.back().keep = settings.scratch_versions.value_or(0);
  }
  return {};
}

/// Secrets go to the daemon only when it needs them.
std::vector<std::string> credentials_for(const Settings& settings) {
  const auto has_tier = [&](auto is_of_kind) {
    return is_of_kind(settings.persistent) ||
           std::ranges::any_of(settings.tiers, is_of_kind, &TierSettings::path);
  };
  std::vector<std::string> credentials;
  if (has_tier(is_s3_url)) credentials = aws_environment_of_process();
  if (has_tier(is_pool_url)) credentials.push_back(pool_credential_of_process());
  return credentials;
}

WritePolicy policy_of(const Settings& settings) {
  return {
      settings.incremental,     settings.max_chunk_age,
      settings.compression,     settings.aggregated.value_or(true) && settings.mode == Mode::async,
      settings.max_parallelism, settings.modules};
}

Result<StoreAddress> locate_main_tiers(const Settings& settings, FileSystem& files,
                                       const OpenTier& open, IfMissing if_missing) {
  const std::string& root = root_of(settings);
  if (root.empty()) return Error{ErrorKind::invalid_argument, "set `persistent` or `scratch`"};
  const auto tier = open(root);
  PERDURE_ASSIGN(const Identity identity,
                 find_identity(*tier, settings.persistent.empty(), if_missing));

  StoreAddress address;
  address.id = identity.id;
  address.staging = find_staging_folder(settings.staging_dir, root, identity.id, open);
  address.events = settings.log_prefix.empty()
                       ? tier->locate(std::string(events_folder))
                       : settings.log_prefix + '/' + events_folder_name(identity.id);
  if (if_missing == IfMissing::create && !settings.log_prefix.empty()) {
    PERDURE_TRY(make_directories(files, settings.log_prefix));
  }

  const bool tool_was_given_a_scratch =
      identity.is_scratch && if_missing == IfMissing::fail && settings.scratch.empty();
  if (settings.persistent.empty() || tool_was_given_a_scratch) {
    PERDURE_TRY(place_scratch(address, root, *tier));
    return address;
  }
  PERDURE_ASSIGN(const VolumeFacts facts, tier->facts());
  address.persistent = root;
  address.persistent_in_memory = facts.in_memory;
  address.persistent_is_off = settings.persistent_interval < Duration::zero();
  if (!settings.scratch.empty()) {
    PERDURE_TRY(add_scratch_of_store(address, settings, open, if_missing));
  }
  return address;
}

}  // namespace

Result<StoreAddress> locate_store(const Settings& settings, const Environment& environment,
                                  IfMissing if_missing) {
  const OpenTier open = [&](const std::string& path) {
    return open_tier({path, environment.files, environment.clock, {}, settings.timeout});
  };
  PERDURE_ASSIGN(StoreAddress address,
                 locate_main_tiers(settings, *environment.files, open, if_missing));
  address.credentials = credentials_for(settings);
  address.persistent_bandwidth = settings.persistent_bandwidth;
  address.policy = policy_of(settings);
  address.timeout = settings.timeout;
  PERDURE_TRY(add_named_tiers(address, settings, open, if_missing));
  return address;
}

void remove_unfinished_identities(Tier& tier) {
  for (const TierEntry& entry : tier.list("").value_or({})) {
    if (entry.unfinished_name == identity_key) (void)tier.remove(entry.name);
  }
}

Status check_identity(Tier& tier, bool repair, bool is_scratch) {
  const Result<Identity> found = read_identity(tier);
  if (!repair || !(found.is(ErrorKind::damaged) || found.is(ErrorKind::not_found))) {
    return status_of(found);
  }
  return write_identity(tier, identity_by_path(tier, is_scratch), {});
}

}  // namespace perdure
