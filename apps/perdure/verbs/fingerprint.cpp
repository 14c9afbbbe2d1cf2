#include <algorithm>
#include <array>
#include <filesystem>

#include "base/location.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "compare/side.hpp"
#include "output/phrases.hpp"
#include "output/progress_bar.hpp"
#include "prints/print_order.hpp"
#include "storage/tiers/directory_tier.hpp"
#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter printed_argument{"SOURCE", Arity::required, "A store, or a file of arrays"};
constexpr Parameter prints_output_option{"-o,--output", Arity::optional,
                                         "Write one file, and leave the store as it is", "FILE"};
constexpr Parameter printed_region_option{"--region", Arity::repeated,
                                          "Only these regions, with * and ?; needs -o", "PATTERN"};

/// What was done, printed as it goes or as JSON at the end.
class PrintReport {
 public:
  explicit PrintReport(bool as_json) : as_json_(as_json) {}

  ProgressBar progress{"fingerprinting"};
  std::uint64_t bytes = 0;

  void add(const PrintedVersion& version) {
    constexpr std::array names{"taken", "present", "replaced", "skipped"};
    constexpr std::array words{"taken", "already there", "taken, in place of the earlier ones",
                               "skipped, since it is being deleted or its job is taking them"};
    const auto outcome = static_cast<std::size_t>(version.outcome);
    bytes += version.bytes;
    versions_.emplace_back(write_fields(
        version.series, version.write, {{"outcome", names.at(outcome)}, {"bytes", version.bytes}}));
    progress.erase();
    if (!as_json_) fmt::print("{}: {}\n", label(version.series, version.write), words.at(outcome));
  }

  void add_failure(const Error& error) {
    progress.erase();
    log_error(errors_.emplace_back(error.message));
    exit_ = std::max(exit_, exit_for(error));
  }

  Exit finish(const PrintOrder& order, const Tolerance& tolerance) {
    progress.erase();
    if (as_json_) {
      print_json({{"atol", tolerance.atol},
                  {"rtol", tolerance.rtol},
                  {"bytes", bytes},
                  {"bytes_written", order.bytes_written()},
                  {"versions", versions_},
                  {"foreign", json_array(order.foreign())},
                  {"errors", json_array(errors_)}});
    } else if (order.bytes_written() > 0) {
      fmt::print("wrote {} of fingerprints for {} of data\n", format_size(order.bytes_written()),
                 format_size(bytes));
    }
    return exit_;
  }

 private:
  bool as_json_;
  Json::Array versions_;
  std::vector<std::string> errors_;
  Exit exit_ = Exit::success;
};

Status check_print_request(const Side& side, const Arguments& arguments) {
  const auto refuse = [](std::string message) {
    return Error{ErrorKind::invalid_argument, std::move(message)};
  };
  if (side.prints) return refuse(side.argument + " is a file of fingerprints already");
  if (arguments.has(prints_output_option)) return {};
  if (side.arrays) return refuse("give -o FILE for the fingerprints of " + side.argument);
  if (arguments.has(printed_region_option)) {
    return refuse("--region needs -o FILE, since a store's fingerprints cover all its regions");
  }
  return {};
}

Result<std::vector<CatalogueEntry>> versions_to_print(const Side& side) {
  const analysis::VersionChoice& choice = side.choice;
  PERDURE_ASSIGN(const std::vector<Series> all, list_series(side.opened->store));
  std::vector<CatalogueEntry> chosen;
  for (const Series& series : all) {
    if (choice.series && series != *choice.series) continue;
    PERDURE_ASSIGN(const auto entries, read_catalogue(side.opened->store, series));
    std::ranges::copy_if(entries, std::back_inserter(chosen), [&](const CatalogueEntry& entry) {
      return entry.state == WriteState::complete && entry.write.version >= choice.first &&
             entry.write.version <= choice.last;
    });
  }
  if (!chosen.empty()) return chosen;
  return make_error(ErrorKind::not_found,
                    "{} has the data of no such version; {} lists what it has", side.opened->root(),
                    side.opened->suggest("ls"));
}

/// Only fingerprints are replaced, so that a slip of the pen can't cost any data.
Status check_print_output(Tier& folder, const std::string& name) {
  const std::string path = folder.locate(name);
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  if (!std::filesystem::exists(status)) return {};
  if (std::filesystem::is_regular_file(status)) {
    PERDURE_ASSIGN(const auto file, folder.open(name));
    Bytes head(std::min<std::uint64_t>(file->size(), print_magic.size()));
    PERDURE_TRY(file->read(0, head));
    if (head.empty() || text_of(head) == print_magic) return {};
  }
  return make_error(ErrorKind::exists,
                    "{} exists and is not a file of fingerprints; give -o another name", path);
}

Attributes describe_printed_source(const Side& side, const std::filesystem::path& folder) {
  std::string source = side.opened ? side.opened->root() : side.argument;
  if (!is_tier_url(source)) source = std::filesystem::proximate(source, folder);
  Attributes attributes{{std::string(source_attribute), std::move(source)}};
  if (side.arrays && side.arrays->format == ArrayFormat::raw) {
    attributes.emplace(dtype_attribute, side.types.raw_type_text());
  }
  return attributes;
}

Status print_to_file(const Side& side, const std::string& output, PrintOrder& order,
                     PrintReport& report) {
  if (output.ends_with('/') || is_url(output)) {
    return Error{ErrorKind::invalid_argument, "-o takes the path of a file"};
  }
  const auto path = std::filesystem::weakly_canonical(std::filesystem::absolute(output));
  const auto folder = make_directory_tier(real_file_system(), path.parent_path());
  PERDURE_TRY(check_print_output(*folder, path.filename()));
  PERDURE_ASSIGN(auto file, folder->begin_put(path.filename(), {}));
  order.begin(std::move(file));
  if (side.arrays) {
    order.on_progress = [&](double part) { report.progress.show(part); };
    PERDURE_ASSIGN(const analysis::Snapshot arrays, side.history->open({}, 0));
    PERDURE_ASSIGN(report.bytes, order.add(arrays));
    return order.finish(describe_printed_source(side, path.parent_path()));
  }
  PERDURE_ASSIGN(const auto entries, versions_to_print(side));
  std::vector<PrintedVersion> versions;
  order.on_progress = [&](double part) {
    report.progress.show(share_of(versions.size(), entries.size(), part));
  };
  for (const CatalogueEntry& entry : entries) {
    PERDURE_ASSIGN(PrintedVersion version, order.add(side.opened->store, entry));
    versions.push_back(std::move(version));
  }
  PERDURE_TRY(order.finish(describe_printed_source(side, path.parent_path())));
  for (const PrintedVersion& version : versions) report.add(version);
  return {};
}

Status print_to_store(const Side& side, PrintOrder& order, PrintReport& report) {
  PERDURE_ASSIGN(const auto entries, versions_to_print(side));
  for (std::size_t index = 0; index < entries.size(); ++index) {
    order.on_progress = [&](double part) {
      report.progress.show(share_of(index, entries.size(), part));
    };
    const Result<PrintedVersion> version = order.put_in_store(side.opened->store, entries[index]);
    if (version.ok()) {
      report.add(*version);
      continue;
    }
    const std::string name = label(entries[index].series, entries[index].write);
    report.add_failure(version.error().within("cannot fingerprint " + name));
    // These would meet the next version too.
    if (version.is(ErrorKind::denied) || version.is(ErrorKind::no_space)) break;
  }
  return {};
}

Result<Exit> run_fingerprint(const Arguments& arguments) {
  if (!arguments.has(atol_option) && !arguments.has(rtol_option)) {
    return Error{ErrorKind::invalid_argument,
                 "give --atol or --rtol: the tolerance that you will compare at, or 0"};
  }
  PERDURE_ASSIGN(const Tolerance tolerance, parse_tolerance(arguments));
  PERDURE_ASSIGN(Side side, open_side(arguments.text(printed_argument), arguments, nullptr));
  PERDURE_TRY(check_print_request(side, arguments));
  if (arguments.has(versions_argument)) PERDURE_TRY(side.choose(arguments.text(versions_argument)));

  PrintReport report(arguments.has(json_flag));
  PrintOrder order(tolerance, side.types.typing, arguments.all(printed_region_option));
  PERDURE_TRY(arguments.has(prints_output_option)
                  ? print_to_file(side, arguments.text(prints_output_option), order, report)
                  : print_to_store(side, order, report));
  const Exit exit = report.finish(order, tolerance);
  if (!order.foreign().empty()) {
    warn(fmt::format("there are no fingerprints of {}, whose elements aren't plain numbers",
                     printable(first_few(order.foreign()))));
  }
  return exit;
}

}  // namespace

Verb fingerprint_verb() {
  return {"fingerprint",
          "Take the fingerprints of a store or a file, for `diff`",
          {printed_argument, versions_argument, atol_option, rtol_option, dtype_option,
           printed_region_option, prints_output_option, json_flag, scratch_option, set_option},
          run_fingerprint};
}

}  // namespace perdure::cli
