#include "storage/store/records.hpp"
#include "storage/store/removal.hpp"
#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

Result<Exit> run_unpin(const Arguments& arguments) {
  PERDURE_ASSIGN(VersionName name, parse_version_name(arguments.text(version_argument)));
  PERDURE_ASSIGN(const OpenedStore opened, open_store(arguments));
  if (!name.version) {
    PERDURE_ASSIGN(const CatalogueEntry newest, find_complete(opened, name));
    name.version = newest.write.version;
  }
  // Every write of that number, since a pin stays on its write when a later one replaces it.
  PERDURE_ASSIGN(const RemovalPlan writes, plan_removal(opened.store, name.series, name.version));
  if (writes.doomed.empty() && writes.spared.empty()) return no_such_version(opened, name);
  Json::Array unpinned;
  for (const auto& [write, why] : writes.spared) {
    if (why != Protection::pinned) continue;
    PERDURE_TRY(unpin_write(opened.store, name.series, write));
    unpinned.emplace_back(write_fields(name.series, write));
  }

  const std::string version = label(name.series, {.version = *name.version});
  if (arguments.has(json_flag)) {
    print_json({{"unpinned", unpinned}});
  } else {
    fmt::print("{}\n", unpinned.empty() ? version + " was not pinned" : "unpinned " + version);
  }
  return Exit::success;
}

}  // namespace

Verb unpin_verb() {
  return {"unpin", "Let a pinned version be pruned again", with_store({version_argument}),
          run_unpin};
}

}  // namespace perdure::cli
