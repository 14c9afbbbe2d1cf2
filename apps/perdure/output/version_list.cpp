#include "output/version_list.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "output/phrases.hpp"
#include "output/table.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

/// A sum that lacks some shards is marked as a lower bound.
std::string size_cell(const ListedVersion& version, std::uint64_t bytes) {
  if (version.summary.shards == 0) return "?";
  return (version.summary.shards < version.entry.write.ranks ? "> " : "") + format_size(bytes);
}

/// Rounded down, so that 100% means all.
std::string reused_cell(const WriteSummary& summary) {
  if (summary.reused_bytes == 0) return "-";
  return fmt::format("{}%", 100 * summary.reused_bytes / summary.bytes);
}

WriteState shown_state(const CatalogueEntry& entry) {
  return entry.is_partly_elsewhere() ? WriteState::complete : entry.state;
}

std::string state_cell(const CatalogueEntry& entry) {
  std::string state(state_name(shown_state(entry)));
  if (!entry.standing.is_passed_over()) return state;
  return shown_state(entry) == WriteState::complete ? "passed over" : state + ", passed over";
}

}  // namespace

std::vector<std::string> codec_names(const WriteSummary& summary) {
  std::vector<std::string> names;
  names.reserve(summary.codecs.size());
  for (const Codec codec : summary.codecs) names.emplace_back(codec == Codec::lz4 ? "lz4" : "zstd");
  return names;
}

std::vector<std::string> level_names(const CatalogueEntry& entry) {
  std::set<Level> levels = entry.levels;
  if (entry.is_redundant) levels.insert(Level::redundant);
  std::vector<std::string> names;
  names.reserve(levels.size());
  for (const Level level : levels) names.emplace_back(name_of(level));
  return names;
}

Json::Object to_json(const ListedVersion& version) {
  const auto& [entry, summary] = version;
  const auto& written = summary.written;
  return write_fields(entry.series, entry.write,
                      {{"ranks", entry.write.ranks},
                       {"bytes", summary.bytes},
                       {"stored_bytes", summary.stored_bytes},
                       {"reused_bytes", summary.reused_bytes},
                       {"zero_bytes", summary.zero_bytes},
                       {"needed_bytes", summary.needed_bytes},
                       {"compression", json_array(codec_names(summary))},
                       {"modules", json_array(summary.modules)},
                       {"levels", json_array(level_names(entry))},
                       {"state", state_name(shown_state(entry))},
                       {"pinned", entry.pinned},
                       {"passed_over", entry.objection.empty() ? Json() : Json(entry.objection)},
                       {"failed_restores", entry.standing.failures},
                       {"readable_shards", summary.shards},
                       {"written", written ? Json(format_time(*written)) : Json()},
                       {"age_seconds", written ? Json(to_seconds(age_of(*written))) : Json()}});
}

void print_versions(const std::vector<ListedVersion>& versions, bool with_state,
                    std::string_view indent) {
  with_state = with_state || std::ranges::any_of(versions, [](const ListedVersion& version) {
                 return version.entry.standing.is_passed_over();
               });
  Table table({{"NAME"},
               {"VERSION", Align::right},
               {"RANKS", Align::right},
               {"SIZE", Align::right},
               {"REUSED", Align::right},
               {"STORED", Align::right},
               {"LEVELS"},
               {"AGE", Align::right},
               {"PINNED"},
               {with_state ? "STATE" : ""}});
  for (const ListedVersion& version : versions) {
    const auto& [entry, summary] = version;
    table.add({to_string(entry.series), std::to_string(entry.write.version),
               std::to_string(entry.write.ranks), size_cell(version, summary.bytes),
               reused_cell(summary), size_cell(version, summary.stored_bytes),
               level_names(entry).empty() ? "-" : joined(level_names(entry), ","),
               summary.written ? format_age(*summary.written) : "?", entry.pinned ? "yes" : "-",
               with_state ? state_cell(entry) : ""});
  }
  table.print(indent);
}

}  // namespace perdure::cli
