#include "storage/store/summary.hpp"

#include <algorithm>

#include "storage/store/records.hpp"
#include "storage/store/shard_copy.hpp"

namespace perdure {
namespace {

void add_chunks(WriteSummary& summary, const Manifest& manifest) {
  std::vector<bool> is_reused{false};
  for (const PackRef& pack : manifest.packs) {
    const WriteId write = parse_pack_reference(pack.name).value_or(PackName{}).write;
    is_reused.push_back(write != manifest.shard.write);
    if (is_reused.back()) summary.builds_on.insert(write);
  }
  for (const Chunk& chunk : manifest.chunks) {
    summary.needed_bytes += chunk.stored_size;
    if (is_reused[chunk.pack]) summary.reused_bytes += chunk.raw_size;
    if (chunk.is_zero()) {
      summary.zero_bytes += chunk.raw_size;
    } else if (chunk.codec != Codec::raw) {
      summary.codecs.insert(chunk.codec);
    }
  }
}

void add_copy(WriteSummary& summary, const ShardCopy& copy) {
  const Manifest& manifest = copy.manifest();
  if (summary.shards++ == 0) summary.command = manifest.attribute(attribute::command);
  summary.bytes += manifest.raw_bytes();
  summary.stored_bytes += copy.stored_bytes();
  summary.regions += manifest.regions.size();
  summary.files.insert(copy.path());
  if (!manifest.transforms.empty()) summary.modules = manifest.transforms;
  add_chunks(summary, manifest);
  summary.written = std::max(summary.written.value_or(manifest.written), manifest.written);
}

}  // namespace

WriteSummary summarise_write(const Store& store, const CatalogueEntry& entry) {
  WriteSummary summary;
  for (const std::uint32_t rank : ranks_present(entry)) {
    // Every tier, since a shard may have moved down since it was listed.
    for (auto role = store.roles().rbegin(); role != store.roles().rend(); ++role) {
      if (!entry.shards.contains(*role) && is_retired(store.tier(*role), entry.series, entry.write))
        continue;
      const auto copy = ShardCopy::open(store, *role, {entry.series, entry.write, rank});
      if (copy.ok()) {
        add_copy(summary, **copy);
        break;
      }
      if (!copy.is(ErrorKind::not_found)) summary.failures.push_back(copy.error());
    }
  }
  return summary;
}

std::set<std::uint32_t> ranks_present(const CatalogueEntry& entry) {
  std::set<std::uint32_t> present;
  for (const auto& [role, ranks] : entry.shards) present.insert(ranks.begin(), ranks.end());
  return present;
}

}  // namespace perdure
