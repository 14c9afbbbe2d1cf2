#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "output/phrases.hpp"
#include "output/print_list.hpp"
#include "output/region_list.hpp"
#include "output/table.hpp"
#include "output/version_list.hpp"
#include "storage/store/shard_reader.hpp"
#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter rank_option{"--rank", Arity::optional, "Only this rank's regions", "N"};
constexpr Parameter all_regions_flag{"--all", Arity::flag,
                                     "List every region, however many there are"};

constexpr std::size_t regions_shown_unasked = 40;

struct RegionList {
  std::vector<ListedRegion> shown;
  std::uint64_t omitted = 0;
};

/// Passes over shards that can't be read, which the summary reports.
RegionList list_regions(const Store& store, const ListedVersion& version,
                        std::optional<std::uint32_t> only_rank, std::size_t most) {
  const CatalogueEntry& entry = version.entry;
  RegionList list;
  std::uint64_t total = version.summary.regions;
  const std::uint32_t end = only_rank ? *only_rank + 1 : entry.write.ranks;
  for (std::uint32_t rank = only_rank.value_or(0); rank < end && list.shown.size() < most; ++rank) {
    const auto reader = ShardReader::open(store, {entry.series, entry.write, rank});
    if (only_rank) total = reader.ok() ? (*reader)->manifest().regions.size() : 0;
    if (!reader.ok()) continue;
    for (const StoredRegion& region : (*reader)->manifest().regions) {
      if (list.shown.size() < most) list.shown.push_back({rank, region.info});
    }
  }
  list.omitted = total - std::min<std::uint64_t>(total, list.shown.size());
  return list;
}

std::string folder_on(const Store& store, Role role, const CatalogueEntry& entry) {
  return store.tier(role).locate(write_folder(entry.series, entry.write));
}

/// How its bytes are stored, where that is other than plainly and in a file for each rank.
void add_storage(Table& facts, const WriteSummary& summary) {
  if (summary.reused_bytes > 0) {
    facts.add({"reused", fmt::format("{} from {}; on its own it would take {}",
                                     format_size(summary.reused_bytes),
                                     counted(summary.builds_on.size(), "earlier write"),
                                     format_size(summary.needed_bytes))});
  }
  if (summary.zero_bytes > 0) {
    facts.add({"zeros", format_size(summary.zero_bytes) + ", which take no space"});
  }
  if (!summary.codecs.empty()) {
    facts.add({"compression", fmt::format("{}; {} to {}", joined(codec_names(summary)),
                                          format_size(summary.bytes - summary.zero_bytes),
                                          format_size(summary.needed_bytes))});
  }
  if (!summary.modules.empty()) {
    facts.add({"modules", printable(joined(summary.modules)) + ", needed to restore it"});
  }
  if (summary.files.size() < summary.shards) {
    facts.add({"aggregated", fmt::format("{} in {}", counted(summary.shards, "rank"),
                                         counted(summary.files.size(), "pack"))});
  }
}

void show_as_text(const OpenedStore& opened, const ListedVersion& version,
                  const RegionList& regions, const std::optional<PrintFacts>& prints) {
  const auto& [entry, summary] = version;
  Table facts({{}, {}});
  facts.add({"version", label(entry.series, entry.write) + (entry.pinned ? " (pinned)" : "")});
  if (entry.standing.is_passed_over()) {
    facts.add({"passed over", printable(entry.objection)});
  } else if (entry.standing.failures > 0) {
    facts.add({"restores", fmt::format("{} in a row failed; after {} it is passed over",
                                       entry.standing.failures, most_failed_restores)});
  }
  facts.add({"write", to_string(entry.write)});
  if (summary.written) {
    facts.add({"written", fmt::format("{} ({} ago)", format_time(*summary.written),
                                      format_age(*summary.written))});
  }
  if (!summary.command.empty()) facts.add({"command", summary.command});
  facts.add(
      {"size", fmt::format("{} in {} of {}; {} stored", format_size(summary.bytes),
                           counted(summary.regions, "region"), counted(summary.shards, "rank"),
                           format_size(summary.stored_bytes))});
  add_storage(facts, summary);
  if (prints) {
    facts.add({"fingerprints", fmt::format("{}, at atol {} and rtol {}", format_size(prints->bytes),
                                           prints->atol, prints->rtol)});
  }
  facts.add({"levels", joined(level_names(entry))});
  for (const auto& [role, ranks] : entry.shards) {
    facts.add(
        {std::string(opened.tier_name(role)),
         fmt::format("{} in {}", describe_ranks(ranks), folder_on(opened.store, role, entry))});
  }
  if (entry.is_partly_elsewhere()) {
    facts.add({"other nodes",
               fmt::format("{}, not counted above",
                           counted(entry.write.ranks - ranks_present(entry).size(), "shard"))});
  }
  facts.print();
  if (regions.shown.empty()) return;
  fmt::print("\n");
  print_regions(regions.shown);
  if (regions.omitted > 0) {
    fmt::print("and {} more; --all lists every region, and --rank picks a rank\n", regions.omitted);
  }
}

void show_as_json(const OpenedStore& opened, const ListedVersion& version,
                  const RegionList& regions, const std::optional<PrintFacts>& prints) {
  Json::Object fields = to_json(version);
  fields.emplace_back("command", version.summary.command);
  fields.emplace_back("files", json_array(version.summary.files));
  fields.emplace_back("builds_on", json_array(version.summary.builds_on, [](const WriteId& write) {
                        return to_string(write);
                      }));
  fields.emplace_back("tiers", json_array(version.entry.shards, [&](const auto& tier) {
                        return Json::Object{
                            {"tier", opened.tier_name(tier.first)},
                            {"level", name_of(opened.store.level(tier.first))},
                            {"path", folder_on(opened.store, tier.first, version.entry)},
                            {"ranks", json_array(tier.second)}};
                      }));
  fields.emplace_back("fingerprints", !prints ? Json()
                                              : Json::Object{{"atol", prints->atol},
                                                             {"rtol", prints->rtol},
                                                             {"bytes", prints->bytes}});
  fields.emplace_back("regions", json_array(regions.shown, region_json));
  print_json(fields);
}

Result<Exit> run_show(const Arguments& arguments) {
  PERDURE_ASSIGN(const VersionName name, parse_version_name(arguments.text(version_argument)));
  PERDURE_ASSIGN(const auto rank, arguments.number(rank_option, 0));
  PERDURE_ASSIGN(const OpenedStore opened, open_store(arguments));
  PERDURE_ASSIGN(const CatalogueEntry entry, find_complete(opened, name, Reach::some_shards));
  const std::string version_label = label(entry.series, entry.write);
  if (rank && *rank >= entry.write.ranks) {
    return make_error(ErrorKind::invalid_argument, "{} has no rank {}; its ranks are 0 to {}",
                      version_label, *rank, entry.write.ranks - 1);
  }

  const ListedVersion version{entry, summarise_write(opened.store, entry)};
  const bool whole = arguments.has(all_regions_flag) || arguments.has(json_flag);
  const RegionList regions =
      list_regions(opened.store, version, rank, whole ? SIZE_MAX : regions_shown_unasked);
  const auto prints = describe_prints(opened.store, entry.series, entry.write);
  (arguments.has(json_flag) ? show_as_json : show_as_text)(opened, version, regions,
                                                           prints.value_or({}));
  if (version.summary.failures.empty() && prints.ok()) return Exit::success;
  const Error& failure =
      version.summary.failures.empty() ? prints.error() : version.summary.failures.front();
  warn(fmt::format("{}; see {}", failure.message, opened.suggest("verify", version_label)));
  return exit_for(failure);
}

}  // namespace

Verb show_verb() {
  return {"show", "Describe one version and its regions",
          with_store({version_argument, rank_option, all_regions_flag}), run_show};
}

}  // namespace perdure::cli
