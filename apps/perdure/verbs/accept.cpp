#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

Result<Exit> run_accept(const Arguments& arguments) {
  PERDURE_ASSIGN(const VersionName name, parse_version_name(arguments.text(version_argument)));
  PERDURE_ASSIGN(const OpenedStore opened, open_store(arguments));
  PERDURE_ASSIGN(std::vector<CatalogueEntry> entries, read_catalogue(opened.store, name.series));
  // Incomplete ones too, since this node may see only its own shards.
  std::erase_if(entries, [&](const CatalogueEntry& entry) {
    return name.version && entry.write.version != *name.version;
  });
  if (entries.empty()) return no_such_version(opened, name);

  const std::uint64_t version = entries.back().write.version;
  Json::Array accepted;
  for (const CatalogueEntry& entry : entries) {
    if (entry.write.version != version || !entry.standing.is_passed_over()) continue;
    const Ruling ruling{.above = entry.standing, .roles = noted_roles(opened.store)};
    Standing standing;
    PERDURE_TRY(rule_on(opened.store, entry.series, entry.write, ruling, standing));
    accepted.emplace_back(write_fields(entry.series, entry.write));
  }

  const std::string what = label(name.series, entries.back().write);
  if (arguments.has(json_flag)) {
    print_json({{"accepted", accepted}});
  } else {
    fmt::print("{}\n", accepted.empty() ? what + " was not passed over" : "accepted " + what);
  }
  return Exit::success;
}

}  // namespace

Verb accept_verb() {
  return {"accept", "Let restarts take a version that they pass over",
          with_store({version_argument}), run_accept};
}

}  // namespace perdure::cli
