#include "storage/store/find_shard.hpp"

#include <cerrno>

namespace perdure {
namespace {

/// Up to here, a listing costs about as much as opening a file.
constexpr std::uint32_t most_ranks_listed_by_all = 64;

}  // namespace

bool may_list_shared(const Store& store, std::uint32_t ranks) {
  const std::vector<std::uint32_t>& here = store.address().node_ranks;
  return here.empty() || here.front() == 0 || ranks <= most_ranks_listed_by_all;
}

Result<ShardFileName> find_shard(const Store& store, Role role, const ShardId& shard,
                                 Lookup lookup) {
  Tier& tier = store.tier(role);
  const bool may_be_aggregated = role == Role::persistent && shard.write.ranks > 1;
  std::vector<ShardFileName> likely;
  if (may_be_aggregated && store.address().policy.aggregated) {
    likely = aggregate(store.address().node_ranks);
    std::erase_if(likely, [&](const ShardFileName& file) {
      return file.other_ranks.empty() || !file.has(shard.rank);
    });
  }
  if (auto noted = may_be_aggregated ? store.noted_pack(shard) : std::nullopt) {
    likely.insert(likely.begin(), *std::move(noted));
  }
  likely.push_back({shard.rank, shard_file_of(role)});
  for (ShardFileName& file : likely) {
    PERDURE_ASSIGN(const bool there,
                   tier.exists(pack_key(shard.series, pack_reference(shard.write, file))));
    if (there) return std::move(file);
  }
  if (may_be_aggregated &&
      (lookup == Lookup::thorough || may_list_shared(store, shard.write.ranks))) {
    PERDURE_ASSIGN(const auto entries, tier.list(write_folder(shard.series, shard.write)));
    for (const TierEntry& entry : entries) {
      auto file = parse_shard_file(entry.name);
      if (file && file->kind == ShardFile::pack && file->has(shard.rank)) return *std::move(file);
    }
  }
  return system_failure("open", tier.locate(shard_key(shard, shard_file_of(role))), ENOENT);
}

Error missing_shard(const Store& store, const ShardId& shard) {
  const Role lowest = store.roles().back();
  const std::string path = store.tier(lowest).locate(shard_key(shard, shard_file_of(lowest)));
  return {ErrorKind::not_found,
          fmt::format("the shard of rank {} is missing ({})", shard.rank, path), path};
}

Result<bool> has_shard(const Store& store, Role role, const ShardId& shard, Lookup lookup) {
  const Result<ShardFileName> file = find_shard(store, role, shard, lookup);
  if (file.ok() || file.is(ErrorKind::not_found)) return file.ok();
  return file.error();
}

}  // namespace perdure
