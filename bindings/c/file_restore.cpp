#include "c/file_restore.hpp"

#include <algorithm>
#include <numeric>

#include "storage/files/tree_plan.hpp"

namespace perdure {
namespace {

Result<std::vector<std::uint32_t>> writers_of(const FileChoice& choice, const ShardSet& shards) {
  const std::uint32_t stored = shards.write().ranks;
  std::vector<std::uint32_t> writers(choice.listed.begin(), choice.listed.end());
  if (choice.writers == FileChoice::Writers::all) {
    writers.resize(stored);
    std::iota(writers.begin(), writers.end(), 0U);
  } else if (choice.writers == FileChoice::Writers::own) {
    if (!shards.has_same_ranks()) {
      return make_error(ErrorKind::mismatch,
                        "they were written by {} ranks, and this job has {}; ask for the files of "
                        "all ranks, or of chosen ones",
                        stored, shards.group().size());
    }
    writers = {shards.group().rank()};
  }
  std::ranges::sort(writers);
  writers.erase(std::unique(writers.begin(), writers.end()), writers.end());
  if (!writers.empty() && writers.back() >= stored) {
    return make_error(ErrorKind::invalid_argument, "they were written by ranks 0 to {}, not by {}",
                      stored - 1, writers.back());
  }
  return writers;
}

Status plan_shard(ShardReader& reader, bool by_rank, TreePlan& plan) {
  const std::string rank = std::to_string(reader.manifest().shard.rank);
  if (by_rank) PERDURE_TRY(plan.add({rank, TreeEntry::Kind::folder}));
  for (const StoredRegion& region : reader.manifest().regions) {
    if (region.info->kind != RegionKind::file) continue;
    PERDURE_ASSIGN(TreeEntry entry, entry_for(*region.info));
    if (by_rank) entry.path.insert(0, rank + '/');
    const Status added = plan.add(std::move(entry), [&reader, &region](const auto& consume) {
      return reader.stream(region, consume);
    });
    if (!added.ok()) {
      return make_error(added.error().kind,
                        "{}, one of them from rank {}; ask for them to be arranged by rank",
                        added.error().message, rank);
    }
  }
  return {};
}

}  // namespace

Result<LentFolder> restore_files(Session& session, ShardSet& shards, const FileChoice& choice) {
  std::vector<std::uint32_t> writers;
  LentFolder folder;
  PERDURE_TRY(shards.group().agree(without_exceptions([&]() -> Status {
    PERDURE_ASSIGN(writers, writers_of(choice, shards));
    PERDURE_ASSIGN(std::string path, session.make_routed_folder());
    folder = LentFolder(std::move(path));
    return {};
  })));
  TreePlan plan;
  const auto write_out = [&](ShardReader& reader) -> Status {
    PERDURE_TRY(plan_shard(reader, choice.by_rank, plan));
    return plan.write_to(folder.path());
  };
  PERDURE_TRY(shards.for_each(writers, write_out));
  return folder;
}

}  // namespace perdure
