#include "version_arguments.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "base/text.hpp"
#include "output/phrases.hpp"
#include "output/print_list.hpp"
#include "storage/store/summary.hpp"

namespace perdure::cli {
namespace {

Error not_complete(const OpenedStore& opened, const CatalogueEntry& entry) {
  const std::string what =
      fmt::format("{} is {}: this node sees {} of its {}", label(entry.series, entry.write),
                  entry.is_partly_elsewhere() ? "partly on other nodes" : state_name(entry.state),
                  ranks_present(entry).size(), counted(entry.write.ranks, "shard"));
  if (entry.state == WriteState::broken) {
    return make_error(ErrorKind::damaged, "{}; {} says which are missing", what,
                      opened.suggest("verify", label(entry.series, entry.write)));
  }
  return make_error(ErrorKind::not_found,
                    "{}; if its job has ended, run {} on each of the job's nodes", what,
                    opened.suggest("flush"));
}

}  // namespace

Result<VersionName> parse_version_name(std::string_view text) {
  const std::size_t at = text.find('@');
  PERDURE_ASSIGN(Series series, parse_series(text.substr(0, at)));
  if (at == std::string_view::npos) return VersionName{std::move(series)};
  const auto version = whole_number<std::uint64_t>(text.substr(at + 1));
  if (version && *version <= max_version) return VersionName{std::move(series), version};
  return make_error(ErrorKind::invalid_argument,
                    "in {}, what follows the @ must be a version's number, as in {}@40",
                    in_quotes(text), to_string(series));
}

Result<Series> parse_series_alone(std::string_view text) {
  PERDURE_ASSIGN(const VersionName name, parse_version_name(text));
  if (!name.version) return name.series;
  return make_error(ErrorKind::invalid_argument,
                    "this command takes a series, not a version: write {} instead of {}",
                    to_string(name.series), text);
}

std::string label(const Series& series, const WriteId& write) {
  return fmt::format("{}@{}", to_string(series), write.version);
}

std::string_view state_name(WriteState state) {
  constexpr std::array<std::string_view, 4> names{"complete", "replaced", "incomplete", "broken"};
  return names.at(static_cast<std::size_t>(state));
}

Json::Object write_fields(const Series& series, const WriteId& write, Json::Object more) {
  Json::Object fields{
      {"name", to_string(series)}, {"version", write.version}, {"write", to_string(write)}};
  std::ranges::move(more, std::back_inserter(fields));
  return fields;
}

Result<std::vector<Series>> chosen_series(const OpenedStore& opened, const Arguments& arguments) {
  PERDURE_ASSIGN(std::vector<Series> all, list_series(opened.store));
  if (!arguments.has(series_filter)) return all;
  PERDURE_ASSIGN(const Series series, parse_series_alone(arguments.text(series_filter)));
  if (!std::ranges::binary_search(all, series)) return no_such_version(opened, {series});
  return std::vector<Series>{series};
}

Result<CatalogueEntry> find_complete(const OpenedStore& opened, const VersionName& name,
                                     Reach reach) {
  PERDURE_ASSIGN(std::vector<CatalogueEntry> entries, read_catalogue(opened.store, name.series));
  std::erase_if(entries, [&](const CatalogueEntry& entry) {
    return name.version && entry.write.version != *name.version;
  });
  if (entries.empty()) return no_such_version(opened, name);
  const auto found =
      std::find_if(entries.rbegin(), entries.rend(), [&](const CatalogueEntry& entry) {
        return entry.state == WriteState::complete ||
               (reach == Reach::some_shards && entry.is_partly_elsewhere());
      });
  if (found == entries.rend()) return not_complete(opened, entries.back());
  return *found;
}

Error no_such_version(const OpenedStore& opened, const VersionName& name) {
  const std::vector<Series> all = list_series(opened.store).value_or({});
  const std::string wanted = to_string(name.series);
  if (name.version && !printed_writes_of(opened.store, name.series, name.version).empty()) {
    return make_error(ErrorKind::not_found,
                      "{} has only the fingerprints of version {} of {}, and not its data",
                      opened.root(), *name.version, wanted);
  }
  if (std::ranges::binary_search(all, name.series)) {
    return make_error(ErrorKind::not_found, "{} has no version {}of {}; {} lists what it has",
                      opened.root(), name.version ? fmt::format("{} ", *name.version) : "", wanted,
                      opened.suggest("ls", wanted));
  }
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const Series& series : all) names.push_back(to_string(series));
  return make_error(ErrorKind::not_found, "{} has no series called {}; {}", opened.root(), wanted,
                    names.empty() ? "it is empty" : "it has " + first_few(names));
}

}  // namespace perdure::cli
