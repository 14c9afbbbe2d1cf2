// Listing and removing, which need no session.

#include "listing.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bindings.hpp"
#include "storage/store/removal.hpp"
#include "storage/store/summary.hpp"

namespace perdure::python {
namespace {

using Summaries = std::vector<std::pair<CatalogueEntry, WriteSummary>>;

Result<Summaries> summarise_versions(const Store& store, const std::string& name) {
  PERDURE_ASSIGN(const std::vector<Series> all, list_series(store));
  Summaries summaries;
  for (const Series& series : all) {
    if (!name.empty() && series.name != name) continue;
    PERDURE_ASSIGN(const auto entries, read_catalogue(store, series));
    for (const CatalogueEntry& entry : entries) {
      if (entry.state != WriteState::complete && !entry.is_partly_elsewhere()) continue;
      WriteSummary summary = summarise_write(store, entry);
      // Unless retention has deleted it meanwhile.
      if (summary.shards > 0 || !summary.failures.empty()) summaries.emplace_back(entry, summary);
    }
  }
  return summaries;
}

Store find_store(nb::handle sources) {
  const SettingsSources converted = sources_of(sources);
  return Store(unlocked([&]() -> Result<StoreAddress> {
    PERDURE_ASSIGN(const LoadedSettings loaded, load_settings(converted));
    return locate_store(loaded.settings, {}, IfMissing::fail);
  }));
}

/// False if it is pinned, or still in use.
bool remove_version(nb::handle sources, const std::string& name, std::uint64_t version) {
  const Store store = find_store(sources);
  return unlocked([&]() -> Result<bool> {
    PERDURE_ASSIGN(const RemovalPlan plan, plan_removal(store, {name}, version));
    if (!plan.spared.empty()) return false;
    PERDURE_ASSIGN(const Deleted deleted, carry_out(store, plan));
    return deleted.writes.size() == plan.doomed.size();
  });
}

}  // namespace

nb::list list_versions(const Store& store, const std::string& name) {
  nb::list rows;
  for (const auto& [entry, summary] : unlocked([&] { return summarise_versions(store, name); })) {
    nb::list levels;
    for (const Level level : entry.levels) levels.append(std::string(name_of(level)));
    nb::dict row;
    row["name"] = entry.series.name;
    row["owner"] = entry.series.owner;
    row["version"] = entry.write.version;
    row["ranks"] = entry.write.ranks;
    row["bytes"] = summary.bytes;
    row["stored_bytes"] = summary.stored_bytes;
    row["levels"] = nb::tuple(levels);
    row["pinned"] = entry.pinned;
    row["passed_over"] = entry.standing.is_passed_over();
    rows.append(row);
  }
  return rows;
}

void bind_store(nb::module_& module) {
  module.def("versions", [](nb::handle sources, const std::string& name) {
    return list_versions(find_store(sources), name);
  });
  module.def("remove", remove_version);
}

}  // namespace perdure::python
