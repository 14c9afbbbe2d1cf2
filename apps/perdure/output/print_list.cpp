#include "output/print_list.hpp"

#include <algorithm>
#include <set>

#include "output/phrases.hpp"
#include "storage/store/prints.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {

Result<std::vector<ListedPrints>> list_prints(const Store& store, const Series& series,
                                              const std::vector<CatalogueEntry>& entries) {
  std::set<WriteId> with_data;
  for (const CatalogueEntry& entry : entries) {
    if (!entry.levels.empty()) with_data.insert(entry.write);
  }
  PERDURE_ASSIGN(const auto writes, list_printed_writes(store, series));
  std::vector<ListedPrints> listed;
  std::set<std::uint64_t> versions;
  for (auto write = writes.rbegin(); write != writes.rend(); ++write) {
    PERDURE_ASSIGN(const PrintedWrite printed, find_prints(store, series, *write));
    if (!printed.is_whole() || !versions.insert(write->version).second) continue;
    listed.push_back({series, *write, with_data.contains(*write)});
  }
  std::ranges::reverse(listed);
  return listed;
}

Json::Object prints_json(const ListedPrints& prints) {
  return write_fields(prints.series, prints.write, {{"has_data", prints.has_data}});
}

void print_prints(const std::vector<ListedPrints>& all) {
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::find_if(
        first, all.end(), [&](const ListedPrints& other) { return other.series != first->series; });
    const auto alone = std::ranges::count(first, end, false, &ListedPrints::has_data);
    std::string span = std::to_string(first->write.version);
    if (end - first > 1) span += fmt::format(" to {}", (end - 1)->write.version);
    fmt::print("{} has fingerprints of {} ({}){}\n", to_string(first->series),
               counted(static_cast<std::uint64_t>(end - first), "version"), span,
               alone == 0 ? "" : fmt::format(", {} without data", alone));
    first = end;
  }
}

Result<std::optional<PrintFacts>> describe_prints(const Store& store, const Series& series,
                                                  const WriteId& write) {
  PERDURE_ASSIGN(const PrintedWrite printed, find_prints(store, series, write));
  if (!printed.is_whole()) return std::nullopt;
  PERDURE_ASSIGN(const auto file, open_prints(store, series, write, printed.files.front()));
  return PrintFacts{file->tolerance().atol, file->tolerance().rtol, size_of(store, printed)};
}

std::vector<WriteId> printed_writes_of(const Store& store, const Series& series,
                                       std::optional<std::uint64_t> version) {
  std::vector<WriteId> writes = list_printed_writes(store, series).value_or({});
  std::erase_if(writes, [&](const WriteId& write) { return version && write.version != *version; });
  return writes;
}

}  // namespace perdure::cli
