#include <algorithm>
#include <filesystem>

#include "base/location.hpp"
#include "intake/intake_report.hpp"
#include "intake/receiving_store.hpp"
#include "output/print_list.hpp"
#include "storage/store/copy_series.hpp"
#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

// With two arguments, the parser gives the second to the first of these.
constexpr Parameter what_argument{"NAME[@VERSION]", Arity::optional,
                                  "Only this series, or version"};
constexpr Parameter destination_argument{"DESTINATION", Arity::required_last,
                                         "A store, which is created if need be"};
constexpr Parameter newest_flag{"--newest", Arity::flag, "Only the newest version of each series"};
constexpr Parameter supersede_flag{supersede_name, Arity::flag,
                                   "Put the copies after another job's versions of the series"};
constexpr Parameter set_there_option{"--set-destination", Arity::repeated,
                                     "Override a setting of DESTINATION", "KEY=VALUE"};

Result<Settings> destination_settings(const Arguments& arguments) {
  const std::string destination =
      arguments.text(arguments.has(destination_argument) ? destination_argument : what_argument);
  if (destination.empty()) {
    return Error{ErrorKind::invalid_argument, "DESTINATION is required; see `perdure copy --help`"};
  }
  return receiving_settings(
      Arguments({{std::string(store_argument.name), {destination}},
                 {std::string(set_option.name), arguments.all(set_there_option)}}));
}

Status check_distinct(const OpenedStore& source, const Settings& destination) {
  const std::string& root =
      destination.persistent.empty() ? destination.scratch : destination.persistent;
  for (const Role role : source.store.roles()) {
    const std::string tier = source.store.tier(role).locate("");
    std::error_code ignored;
    if (without_options(tier) == without_options(root) || tier == root + '/' ||
        std::filesystem::equivalent(tier, root, ignored)) {
      return make_error(ErrorKind::invalid_argument, "cannot copy {} onto itself", source.root());
    }
  }
  return {};
}

/// A destination that is left out would otherwise make a store named after the series.
Status check_not_a_series(const OpenedStore& source, const std::string& word) {
  std::error_code ignored;
  const Result<VersionName> name = parse_version_name(word);
  if (!name.ok() || std::filesystem::exists(word, ignored)) return {};
  PERDURE_ASSIGN(const std::vector<Series> all, list_series(source.store));
  if (!std::ranges::binary_search(all, name->series)) return {};
  return make_error(ErrorKind::invalid_argument,
                    "DESTINATION is required after {0}; for a folder of that name, write ./{0}",
                    word);
}

Result<std::vector<VersionName>> choose(const OpenedStore& source, const Arguments& arguments) {
  const std::string word = arguments.text(what_argument);
  if (arguments.has(destination_argument)) {
    PERDURE_ASSIGN(const VersionName name, parse_version_name(word));
    // A broken version is reported with the others, as damage.
    const Result<CatalogueEntry> found = find_complete(source, name);
    if (!found.is(ErrorKind::damaged) &&
        printed_writes_of(source.store, name.series, name.version).empty()) {
      PERDURE_TRY(found);
    }
    return std::vector<VersionName>{name};
  }
  PERDURE_TRY(check_not_a_series(source, word));
  PERDURE_ASSIGN(const std::vector<Series> all, list_series(source.store));
  std::vector<VersionName> names;
  for (const Series& series : all) names.push_back({series});
  return names;
}

Result<Exit> run_copy(const Arguments& arguments) {
  PERDURE_ASSIGN(const IntakeOptions options, intake_options(arguments));
  PERDURE_ASSIGN(const Settings settings, destination_settings(arguments));
  PERDURE_ASSIGN(const OpenedStore source, open_store(arguments));
  PERDURE_TRY(check_distinct(source, settings));
  PERDURE_ASSIGN(const std::vector<VersionName> names, choose(source, arguments));
  PERDURE_ASSIGN(const std::optional<Store> destination,
                 open_receiving_store(settings, options.dry_run));

  IntakeReport report({"copy", "copying", "copied"}, arguments);
  report.for_each_series(names.size(), [&](std::size_t index, const IntakeObserver& observer) {
    const CopyRequest request{names[index].series, names[index].version, arguments.has(newest_flag),
                              options};
    return copy_series(source.store, destination ? &*destination : nullptr, request, observer);
  });
  return report.finish();
}

}  // namespace

Verb copy_verb() {
  return {"copy", "Copy versions to another store, checked and resumably",
          with_store({what_argument, destination_argument, newest_flag, quick_flag, supersede_flag,
                      part_size_option, dry_run_flag, set_there_option}),
          run_copy};
}

}  // namespace perdure::cli
