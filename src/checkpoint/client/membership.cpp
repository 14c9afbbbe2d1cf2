#include "checkpoint/client/membership.hpp"

#include <algorithm>
#include <array>

#include "base/host.hpp"
#include "base/location.hpp"
#include "base/log.hpp"
#include "checkpoint/redundancy/parity_file.hpp"
#include "checkpoint/staging/leftovers.hpp"
#include "kernels/hash.hpp"
#include "storage/format/encoding.hpp"
#include "storage/format/typing.hpp"
#include "storage/store/prints.hpp"

namespace perdure {
namespace {

constexpr std::uint32_t default_scratch_versions = 2;

/// Rank 0 goes first, so that the others find the store made.
Result<StoreAddress> locate_together(Group& group, const Settings& settings,
                                     const Environment& environment) {
  Result<StoreAddress> address = StoreAddress{};
  for (const bool is_turn : {group.rank() == 0, group.rank() != 0}) {
    if (is_turn) {
      address = without_exceptions(
          [&] { return locate_store(settings, environment, IfMissing::create); });
    }
    PERDURE_TRY(group.agree(status_of(address)));
  }
  const std::uint64_t id = address->persistent.empty() ? 0 : address->id;
  std::array<std::uint64_t, 2> ids{id, ~id};
  PERDURE_TRY(group.reduce(ids, Reduce::minimum));
  if (ids[0] == ~ids[1]) return address;
  return make_error(ErrorKind::invalid_argument,
                    "the ranks see different stores at {}; `persistent` must be a folder that all "
                    "nodes share, and `scratch` is for one that they don't",
                    settings.persistent);
}

Status check_dtype(const LoadedSettings& loaded) {
  const Status added = Typing().add(loaded.settings.dtype);
  if (added.ok()) return {};
  const auto origin = std::ranges::find(loaded.origins, "dtype", &SettingOrigin::key);
  const Error error = added.error().within("bad value for dtype");
  return origin == loaded.origins.end() ? error : error.within(origin->origin);
}

/// The ranks tell each other how far a write has got by its tiers' numbers, and take and check
/// fingerprints together.
Status check_alike(Group& group, const Settings& settings) {
  std::string shape;
  for (const TierSettings& tier : settings.tiers) {
    shape += fmt::format("{} {} {}\n", tier.name, tier.shared, tier.keep.has_value());
  }
  const std::uint64_t hash = hash_bytes(bytes_of(shape)).low;
  const std::uint64_t prints =
      hash_bytes(
          bytes_of(fmt::format("{} {} {} {}", settings.takes_fingerprints(),
                               settings.fingerprint_atol.value_or(0),
                               settings.fingerprint_rtol.value_or(0), settings.reference.empty())))
          .low;
  std::array<std::uint64_t, 4> hashes{hash, ~hash, prints, ~prints};
  PERDURE_TRY(group.reduce(hashes, Reduce::minimum));
  if (hashes[2] != ~hashes[3]) {
    return Error{ErrorKind::invalid_argument,
                 "the ranks differ in `fingerprint_atol`, `fingerprint_rtol` or `reference`; give "
                 "all of them the same"};
  }
  if (hashes[0] == ~hashes[1]) return {};
  return Error{
      ErrorKind::invalid_argument,
      "the ranks have different [tier.NAME] sections; only a tier's `path`, `capacity` and "
      "`bandwidth` may differ between them"};
}

/// Parity in private staging goes with the job, and a pool is no equally safe place to leave its
/// version in. So `wait` would promise a level that doesn't last.
void leave_parity_to_pools(Membership& member, const Store& store) {
  if (!is_pool_url(store.tier(store.lowest()).locate("")) || store.address().staging_is_kept ||
      parity_role(store) != Role::staging) {
    return;
  }
  std::optional<Scheme>& redundancy = member.settings.redundancy;
  if (!redundancy) redundancy = Scheme{};
  if (redundancy->parity > 0 && member.rank == 0) {
    warn(
        "`redundancy` lasts only while the job runs, since its last tier is a pool; set `scratch`, "
        "or name several pools");
  }
}

/// What earlier attempts left on one tier.
struct Past {
  std::uint64_t highest_generation = 0;
  NewestCommitted newest;
};

Result<Past> list_past(Tier& tier, const JoinRequest& request) {
  std::vector<Series> all{{request.only_series, request.owner}};
  if (request.only_series.empty()) {
    PERDURE_ASSIGN(all, list_series(tier, request.owner));
  }
  Past past;
  for (const Series& series : all) {
    PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier, series));
    past.highest_generation = std::max(past.highest_generation, listing.highest_generation());
    if (listing.has_prints) {
      PERDURE_ASSIGN(const auto printed, list_printed_writes(tier, series));
      for (const WriteId& write : printed) {
        past.highest_generation = std::max(past.highest_generation, write.attempt.generation);
      }
    }
    past.newest[series] = listing.newest_committed();
  }
  return past;
}

/// Gives every rank what rank 0 has, so that no node need list the shared tier to adopt leftovers.
Status share_persisted(Group& group, Membership& member) {
  Encoder out;
  for (const auto& [series, write] : member.persisted) {
    out.text(series.name);
    out.text(write ? to_string(*write) : "");
  }
  Bytes bytes = std::move(out).bytes();
  PERDURE_TRY(group.share(bytes, 0));
  for (Decoder in(bytes); in.ok() && !in.finished();) {
    const Series series{in.text(), member.owner};
    member.persisted[series] = parse_write(in.text());
  }
  return {};
}

/// An attempt that could write nothing to a shared tier may stay hidden from the next, which then
/// takes the same generation. The time in the upper half puts the later one last all the same.
std::uint64_t new_attempt_id(WallTime now) {
  const auto tenths = now.time_since_epoch() / std::chrono::milliseconds(100);
  return static_cast<std::uint64_t>(tenths) << 32U | (random_id() & UINT32_MAX);
}

Result<Attempt> agree_on_attempt(Group& group, Membership& member, const JoinRequest& request) {
  const Store& store = *member.store;
  std::uint64_t highest = 0;
  Status listed;
  for (const Role role : store.roles()) {
    if (store.is_shared(role) ? group.rank() != 0 : !member.leads_node()) continue;
    Result<Past> past = list_past(store.tier(role), request);
    if (!past.ok()) {
      listed.also(store.on_tier(role, past.error()));
      continue;
    }
    highest = std::max(highest, past->highest_generation);
    if (role == Role::persistent) member.persisted = std::move(past->newest);
  }
  PERDURE_TRY(group.agree(listed));
  PERDURE_TRY(share_persisted(group, member));
  const std::uint64_t id = group.rank() == 0 ? new_attempt_id(store.clock().wall()) : UINT64_MAX;
  std::array<std::uint64_t, 2> values{~highest, id};
  PERDURE_TRY(group.reduce(values, Reduce::minimum));
  return Attempt{~values[0] + 1, values[1]};
}

}  // namespace

std::uint32_t Membership::versions_kept(Role role) const {
  if (role == Role::persistent) return settings.max_versions;
  if (const NamedTier* named = store->named(role)) return named->keep.value_or(1);
  if (role == Role::staging && store->has(Role::scratch)) return default_scratch_versions;
  const bool has_lower_tier = store->lowest() > Role::scratch;
  return settings.scratch_versions.value_or(has_lower_tier ? default_scratch_versions : 0);
}

Result<Membership> join_attempt(Group& group, const JoinRequest& request) {
  Status valid = status_of(request.settings);
  if (valid.ok()) valid = check_dtype(*request.settings);
  if (!request.only_series.empty()) valid.also(check_series_name(request.only_series));
  PERDURE_TRY(group.agree(valid));
  if (group.rank() == 0) {
    for (const std::string& warning : request.settings->warnings) warn(warning);
  }

  Membership member{request.settings->settings};
  member.owner = request.owner;
  member.rank = group.rank();
  member.ranks = group.size();
  if (member.settings.failure_domain.empty()) member.settings.failure_domain = host_name();
  PERDURE_TRY(check_alike(group, member.settings));
  PERDURE_ASSIGN(StoreAddress address,
                 locate_together(group, member.settings, request.environment));
  const std::string node =
      fmt::format("{}\n{}\n{}", member.settings.failure_domain, address.staging, address.scratch);
  PERDURE_ASSIGN(member.node, group.neighbours(hash_bytes(bytes_of(node)).low));
  if (!address.credentials.empty()) leave_parity_to_pools(member, Store(address));
  PERDURE_ASSIGN(member.topology, find_topology(group, member.settings, node, member.leads_node()));
  address.node_ranks = member.topology.node_ranks;
  address.ranks = member.ranks;

  const Status staging = make_staging_folder(Store(address));
  if (!staging.ok() && !address.staging_is_kept) {
    address.staging.clear();
    if (member.leads_node()) {
      warn(staging.error().message + "; checkpoints go without staging, and will block for longer");
    }
  }
  member.store = std::make_shared<const Store>(std::move(address), request.environment);
  const Result<const Modules*> modules =
      without_exceptions([&] { return member.store->modules(); });
  const Status loaded = group.agree(status_of(modules));
  const Result<Attempt> attempt =
      loaded.ok() ? agree_on_attempt(group, member, request) : loaded.error();
  if (!attempt.ok()) {
    reclaim_staging(*member.store);
    return attempt.error();
  }
  member.attempt = *attempt;
  member.transforms = (*modules)->transforms();
  return member;
}

}  // namespace perdure
