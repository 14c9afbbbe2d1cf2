#include "base/log.hpp"
#include "storage/store/records.hpp"
#include "storage/store/summary.hpp"
#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

/// Private staging is reused and freed whatever is pinned.
bool needs_private_staging(const Store& store, CatalogueEntry entry) {
  if (!store.address().staging_is_kept) entry.shards.erase(Role::staging);
  return ranks_present(entry).size() < entry.write.ranks;
}

Result<Exit> run_pin(const Arguments& arguments) {
  PERDURE_ASSIGN(const VersionName name, parse_version_name(arguments.text(version_argument)));
  PERDURE_ASSIGN(const OpenedStore opened, open_store(arguments));
  PERDURE_ASSIGN(const CatalogueEntry entry, find_complete(opened, name));
  const std::string version = label(entry.series, entry.write);
  if (needs_private_staging(opened.store, entry)) {
    return make_error(ErrorKind::wrong_state,
                      "cannot pin {}: it is only in staging; run {} first, or let its job flush it",
                      version, opened.suggest("flush"));
  }
  PERDURE_TRY(pin_write(opened.store, entry.series, entry.write));
  if (!entry.is_whole_on(opened.lowest())) {
    warn(fmt::format("{} is not yet on the {} tier, so pin it again once it is", version,
                     opened.tier_name(opened.lowest())));
  }
  if (arguments.has(json_flag)) {
    print_json({{"pinned", Json::Array{write_fields(entry.series, entry.write)}}});
  } else {
    fmt::print("pinned {}\n", version);
  }
  return Exit::success;
}

}  // namespace

Verb pin_verb() {
  return {"pin", "Keep a version from being pruned or removed", with_store({version_argument}),
          run_pin};
}

}  // namespace perdure::cli
