#include <cerrno>
#include <filesystem>

#include "base/text.hpp"
#include "intake/intake_report.hpp"
#include "intake/receiving_store.hpp"
#include "output/phrases.hpp"
#include "storage/interchange/veloc_import.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {
namespace {

namespace fs = std::filesystem;

constexpr Parameter source_argument{
    "SOURCE", Arity::required,
    "The folder of VeloC's .dat files, VeloC's settings file, or a file of one version"};
constexpr Parameter meta_option{"--meta", Arity::optional,
                                "VeloC's checksums and indexes (default: SOURCE/meta)", "DIR"};
constexpr Parameter only_option{"--only", Arity::optional, "Only this series, or version",
                                "NAME[@VERSION]"};
constexpr Parameter as_option{"--as", Arity::optional, "What to call the series in the store",
                              "NAME"};
constexpr Parameter job_ranks_option{"--ranks", Arity::optional, "How many ranks the job had", "N"};
constexpr Parameter independent_flag{"--independent", Arity::flag,
                                     "The ids are those of VELOC_Init_single, and not ranks"};
constexpr Parameter replace_flag{supersede_name, Arity::flag,
                                 "Replace versions that were imported with other data"};

struct Source {
  VelocFolder folder;
  std::string only_series;
  std::optional<std::uint64_t> only_version;
};

/// What SOURCE itself says. Its `meta` may be empty.
Result<Source> read_source(const std::string& text) {
  std::error_code failure;
  const fs::path path = fs::absolute(text, failure);
  if (!fs::exists(fs::symlink_status(path, failure))) {
    return system_failure("open", text, failure ? failure.value() : ENOENT);
  }
  if (const auto name = parse_veloc_name(path.filename().string())) {
    return Source{{path.parent_path(), "", !name->id}, name->series, name->version};
  }
  if (fs::is_directory(path, failure))
    return Source{{path.has_filename() ? path : path.parent_path()}};
  const auto loaded = load_settings({.file = text, .veloc_defaults = true});
  if (!loaded.ok()) {
    return loaded.error().within("SOURCE is no folder or .dat file, so it is read as settings");
  }
  const Settings& settings = loaded->settings;
  return Source{{settings.persistent.empty() ? settings.scratch : settings.persistent,
                 settings.meta, settings.aggregated.value_or(false)}};
}

Result<Source> find_source(const Arguments& arguments) {
  PERDURE_ASSIGN(Source source, read_source(arguments.text(source_argument)));
  VelocFolder& folder = source.folder;
  if (arguments.has(meta_option)) folder.meta = arguments.text(meta_option);
  std::error_code ignored;
  if ((arguments.has(meta_option) || !folder.meta.empty()) &&
      !fs::is_directory(folder.meta, ignored)) {
    return make_error(ErrorKind::not_found,
                      "{} is not a folder; give --meta the one with VeloC's checksums and indexes",
                      in_quotes(folder.meta));
  }
  folder = make_veloc_folder(folder.path, folder.meta, folder.prefers_aggregated);
  if (arguments.has(only_option)) {
    // VeloC's names may have an @ themselves.
    const std::string only = arguments.text(only_option);
    const std::size_t at = only.rfind('@');
    source.only_version =
        at == std::string::npos ? std::nullopt : whole_number<std::uint64_t>(only.substr(at + 1));
    source.only_series = source.only_version ? only.substr(0, at) : only;
  }
  return source;
}

Result<std::vector<const VelocSeries*>> choose(const Source& source, const VelocListing& listing) {
  std::vector<const VelocSeries*> chosen;
  std::vector<std::string> names;
  for (const auto& [name, series] : listing.series) {
    names.push_back(printable(name));
    if ((source.only_series.empty() || name == source.only_series) &&
        (!source.only_version || series.versions.contains(*source.only_version))) {
      chosen.push_back(&series);
    }
  }
  if (!chosen.empty()) return chosen;
  if (names.empty()) {
    return make_error(ErrorKind::not_found,
                      "{} has no files named NAME-RANK-VERSION.dat or NAME-agg-VERSION.dat; give "
                      "VeloC's `persistent` folder, or use `perdure copy` for a Perdure store",
                      source.folder.path);
  }
  return make_error(ErrorKind::not_found, "{} has no {}{}; it has the series {}",
                    source.folder.path,
                    source.only_version ? fmt::format("version {} of ", *source.only_version) : "",
                    source.only_series, first_few(names));
}

Result<ImportRequest> read_request(const Arguments& arguments) {
  ImportRequest request{arguments.text(as_option)};
  if (arguments.has(as_option)) PERDURE_TRY(check_series_name(request.name));
  PERDURE_ASSIGN(request.ranks, arguments.number(job_ranks_option, 1));
  request.is_independent = arguments.has(independent_flag);
  if (request.ranks && request.is_independent) {
    return Error{ErrorKind::invalid_argument, "give either --ranks or --independent"};
  }
  PERDURE_ASSIGN(request.options, intake_options(arguments));
  return request;
}

Result<Exit> run_import(const Arguments& arguments) {
  PERDURE_ASSIGN(const ImportRequest asked, read_request(arguments));
  PERDURE_ASSIGN(const Source source, find_source(arguments));
  PERDURE_ASSIGN(const VelocListing listing, list_veloc_folder(source.folder));
  PERDURE_ASSIGN(const std::vector<const VelocSeries*> chosen, choose(source, listing));
  if (!asked.name.empty() && chosen.size() > 1) {
    return make_error(ErrorKind::invalid_argument,
                      "{} has {} series; choose one for --as with --only", source.folder.path,
                      chosen.size());
  }
  PERDURE_ASSIGN(const Settings settings, receiving_settings(arguments));
  PERDURE_ASSIGN(const std::optional<Store> store,
                 open_receiving_store(settings, asked.options.dry_run));

  IntakeReport report({"import", "importing", "imported"}, arguments);
  if (!listing.strangers.empty()) {
    report.add_note("not named as VeloC's checkpoints are, and left out: " +
                    first_few(listing.strangers));
  }
  report.for_each_series(
      chosen.size(), [&](std::size_t index, const IntakeObserver& observer) -> Status {
        const VelocSeries& series = *chosen[index];
        ImportRequest request = asked;
        request.version = source.only_version;
        if (request.name.empty()) request.name = series.name;
        if (const Status valid = check_series_name(request.name); !valid.ok()) {
          return make_error(ErrorKind::invalid_argument, "{}; import it with --only {} --as NAME",
                            printable(valid.error().message), printable(shell_word(series.name)));
        }
        return import_series(source.folder, series, store ? &*store : nullptr, request, observer);
      });
  return report.finish();
}

}  // namespace

Verb import_verb() {
  std::vector<Parameter> parameters =
      with_store({meta_option, only_option, as_option, job_ranks_option, independent_flag,
                  quick_flag, replace_flag, part_size_option, dry_run_flag});
  parameters.insert(parameters.begin(), source_argument);
  return {"import", "Take VeloC's checkpoint files into a store", std::move(parameters),
          run_import};
}

}  // namespace perdure::cli
