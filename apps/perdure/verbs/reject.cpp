#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter reason_option{"--reason", Arity::optional, "Why, for whoever restarts", "TEXT"};

Result<Exit> run_reject(const Arguments& arguments) {
  PERDURE_ASSIGN(const VersionName name, parse_version_name(arguments.text(version_argument)));
  PERDURE_ASSIGN(const OpenedStore opened, open_store(arguments));
  PERDURE_ASSIGN(const CatalogueEntry entry, find_complete(opened, name, Reach::some_shards));
  const Ruling ruling{/*rejects=*/true, arguments.text(reason_option), entry.standing,
                      noted_roles(opened.store)};
  Standing standing;
  PERDURE_TRY(rule_on(opened.store, entry.series, entry.write, ruling, standing));

  const std::string what = label(entry.series, entry.write);
  if (arguments.has(json_flag)) {
    print_json({{"rejected", Json::Array{write_fields(entry.series, entry.write)}}});
  } else {
    fmt::print("{}\n",
               entry.standing.is_rejected() ? what + " was already rejected" : "rejected " + what);
  }
  return Exit::success;
}

}  // namespace

Verb reject_verb() {
  return {"reject", "Have restarts pass over a version, but keep it",
          with_store({version_argument, reason_option}), run_reject};
}

}  // namespace perdure::cli
