#include "checkpoint/client/local_files.hpp"

#include "base/host.hpp"
#include "base/location.hpp"
#include "checkpoint/staging/leftover_parity.hpp"
#include "checkpoint/staging/leftovers.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/prune.hpp"

namespace perdure {

Status discard_local_copies(const Membership& member, const Series& series) {
  const Store& store = *member.store;
  for (const Role role : store.roles()) {
    if (role == Role::persistent) continue;
    Tier& tier = store.tier(role);
    PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier, series));
    for (const auto& [write, listed] : listing.writes) {
      if (listed.pinned) continue;
      const bool takes_all = write.attempt != member.attempt && member.leads_node();
      const auto holder = takes_all ? std::nullopt : std::optional(member.rank);
      if (!store.is_shared(role)) PERDURE_TRY(remove_parity(tier, series, write, holder));
      PERDURE_ASSIGN(const auto ranks, list_shards(tier, series, write));
      for (const std::uint32_t rank : ranks) {
        // Other attempts may have had other ranks here, so their shards fall to the node's leader.
        const bool ours =
            write.attempt == member.attempt ? rank == member.rank : member.leads_node();
        if (ours) PERDURE_TRY(remove_shard(store, role, {series, write, rank}));
      }
    }
  }
  return {};
}

Result<std::string> make_routed_folder(const Store& store) {
  // A scratch on disk comes before staging, whose memory the file's copy is going to need.
  Role role = store.has(Role::scratch) ? Role::scratch : store.roles().front();
  if (const Status staging = role == Role::staging ? make_staging_folder(store) : Status{};
      !staging.ok()) {
    role = store.roles().back();
    if (is_tier_url(store.tier(role).locate(""))) return staging.error();
  }
  const std::string path = store.tier(role).locate(fmt::format(
      "{}/{}", routed_folder, transient_name(this_process(), random_id(), routed_suffix)));
  Status made = make_directories(real_file_system(), path);
  // Another rank may have removed the empty parent in between.
  if (made.is(ErrorKind::not_found)) made = make_directories(real_file_system(), path);
  PERDURE_TRY(made);
  return path;
}

}  // namespace perdure
