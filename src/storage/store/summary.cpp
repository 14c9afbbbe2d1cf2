#include "storage/store/summary.hpp"

#include <algorithm>

#include "storage/store/shard_copy.hpp"

namespace perdure {
namespace {

void add_copy(WriteSummary& summary, const ShardCopy& copy) {
  const Manifest& manifest = copy.manifest();
  if (summary.shards++ == 0) summary.command = manifest.attribute(attribute::command);
  summary.bytes += manifest.raw_bytes();
  summary.stored_bytes += copy.stored_bytes();
  summary.regions += manifest.regions.size();
  summary.written = std::max(summary.written.value_or(manifest.written), manifest.written);
}

}  // namespace

WriteSummary summarise_write(const Store& store, const CatalogueEntry& entry) {
  WriteSummary summary;
  for (const std::uint32_t rank : ranks_present(entry)) {
    // Every tier, since a shard may have moved down since it was listed.
    for (auto role = store.roles().rbegin(); role != store.roles().rend(); ++role) {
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
