#include "storage/store/series_status.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "storage/store/summary.hpp"

namespace perdure {
namespace {

/// The bytes of each write that the log knows as taken, and as neither safe nor failed.
std::map<WriteId, std::uint64_t> writes_under_way(const std::string& series,
                                                  std::span<const Event> events, Level best) {
  std::map<WriteId, std::uint64_t> taken;
  std::set<WriteId> failed;
  std::optional<WriteId> newest_safe;
  for (const Event& event : events) {
    const auto write = event.series == series ? parse_write(event.write) : std::nullopt;
    if (!write) continue;
    // Only rank 0 logs its checkpoints, so the others are taken to be as large.
    if (event.kind == "checkpoint") taken[*write] = event.bytes.value_or(0) * write->ranks;
    if (event.kind == "error") failed.insert(*write);
    if (event.kind == "complete" && event.level == name_of(best)) {
      newest_safe = std::max(newest_safe, write);
    }
  }
  std::erase_if(taken, [&](const auto& write) {
    return write.first <= newest_safe || failed.contains(write.first);
  });
  return taken;
}

bool came_after(const SeenWrite& safe, const Event& error) {
  const auto failed = parse_write(error.write);
  return failed ? safe.write >= *failed : safe.written > error.time;
}

/// Back to the newest safe one, since older writes change nothing.
Result<std::vector<SeenWrite>> read_newest_writes(const Store& store, Role safe_tier,
                                                  const Series& series) {
  PERDURE_ASSIGN(const auto catalogue, read_catalogue(store, series));
  std::vector<SeenWrite> writes;
  for (auto entry = catalogue.rbegin(); entry != catalogue.rend(); ++entry) {
    const WriteSummary summary = summarise_write(store, *entry);
    const bool is_redundant = entry->is_redundant && !store.is_shared(safe_tier);
    const bool is_whole = entry->is_whole_on(safe_tier) && summary.shards == entry->write.ranks;
    const bool safe = (is_whole || is_redundant) && summary.failures.empty();
    const std::uint64_t unseen_bytes =
        summary.bytes / std::max(summary.shards, 1U) * (entry->write.ranks - summary.shards);
    writes.push_back({entry->write, safe, summary.bytes + unseen_bytes,
                      summary.written.value_or(WallTime()), is_redundant});
    if (safe) break;
  }
  std::ranges::reverse(writes);
  return writes;
}

/// Tells a series that has never been saved from one that was, and has been removed since.
bool has_open_error(const std::string& series, std::span<const Event> events) {
  bool open = false;
  for (const Event& event : events) {
    if (event.series != series) continue;
    if (event.kind == "error" || event.kind == "complete") open = event.kind == "error";
  }
  return open;
}

}  // namespace

SeriesStatus derive_status(const Series& series, std::span<const SeenWrite> writes,
                           std::span<const Event> events, Level best) {
  const std::string name = to_string(series);
  SeriesStatus status{series};
  std::map<WriteId, std::uint64_t> backlog = writes_under_way(name, events, best);
  for (const SeenWrite& seen : writes) {
    backlog[seen.write] = seen.bytes;
    if (!seen.safe) continue;
    status.newest_safe = seen;
    backlog.erase(backlog.begin(), backlog.upper_bound(seen.write));
  }
  status.backlog_versions = backlog.size();
  for (const auto& [write, bytes] : backlog) status.backlog_bytes += bytes;

  for (const Event& event : events) {
    if (event.kind == "error" && (event.series == name || event.series.empty())) {
      status.last_error = event;
    }
  }
  status.recovered = status.last_error && status.newest_safe &&
                     came_after(*status.newest_safe, *status.last_error);
  return status;
}

Result<std::vector<SeriesStatus>> read_status(const Store& store, Role safe_tier,
                                              std::span<const Event> events) {
  PERDURE_ASSIGN(const std::vector<Series> stored, list_series(store));
  std::set<Series> all(stored.begin(), stored.end());
  for (const Event& event : events) {
    if (const auto series = parse_series(event.series); series.ok()) all.insert(*series);
  }
  std::vector<SeriesStatus> statuses;
  for (const Series& series : all) {
    PERDURE_ASSIGN(const auto writes, read_newest_writes(store, safe_tier, series));
    SeriesStatus status = derive_status(series, writes, events, store.level(safe_tier));
    if (!writes.empty() || status.backlog_versions > 0 ||
        has_open_error(to_string(series), events)) {
      statuses.push_back(std::move(status));
    }
  }
  return statuses;
}

}  // namespace perdure
