#include "flush/drain.hpp"

#include <algorithm>
#include <filesystem>

#include "base/units.hpp"
#include "output/progress_bar.hpp"
#include "storage/store/catalogue.hpp"
#include "storage/store/event_log.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/print_taking.hpp"
#include "storage/store/prune.hpp"
#include "storage/store/removal.hpp"

namespace perdure::cli {
namespace {

constexpr Duration between_drain_looks = std::chrono::milliseconds(100);

using ShardTransfer = std::pair<Transfer, std::uint32_t>;

ShardTransfer identify(const PendingFlush& pending) {
  return {{pending.shard.series, pending.shard.write, pending.target}, pending.shard.rank};
}

std::uint64_t staging_bytes(const Store& store) {
  namespace fs = std::filesystem;
  std::uint64_t total = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(store.address().staging, error), end;
       !error && entry != end; entry.increment(error)) {
    std::error_code not_a_file;
    const std::uintmax_t size = entry->file_size(not_a_file);
    if (!not_a_file) total += size;
  }
  return total;
}

Result<std::vector<PendingFlush>> find_all_pending(const Store& store,
                                                   const std::vector<Series>& all_series) {
  std::vector<PendingFlush> all;
  for (const Series& series : all_series) {
    PERDURE_ASSIGN(const auto pending, find_pending_flushes(store, series));
    all.insert(all.end(), pending.begin(), pending.end());
  }
  return all;
}

Error still_flushing(const ShardId& shard, Duration patience) {
  return make_error(ErrorKind::timeout,
                    "another process is flushing rank {} of {}, and has not finished in {}; try "
                    "again, or wait longer with --set timeout=TIME",
                    shard.rank, describe(shard.series, shard.write), format_duration(patience));
}

/// Looks again after each round, since a shard may have a further tier to go to, and the process
/// that was flushing one may have died. It tries each transfer once, so the rounds come to an end.
Status flush_all(const Store& store, const std::vector<Series>& all_series, Duration patience,
                 const std::function<void(double)>& on_progress, DrainOutcome& outcome) {
  std::set<ShardTransfer> tried;
  std::size_t left_before = 0;
  Instant deadline;
  while (true) {
    PERDURE_ASSIGN(std::vector<PendingFlush> left, find_all_pending(store, all_series));
    std::erase_if(left, [&](const auto& pending) { return tried.contains(identify(pending)); });
    if (left.empty()) return {};
    if (std::exchange(left_before, left.size()) != left.size()) {
      deadline = store.clock().now() + patience;
    }
    const std::size_t tried_before = tried.size();
    for (const PendingFlush& pending : left) {
      outcome.transfers[identify(pending).first].ranks.insert(pending.shard.rank);
      on_progress(share_of(tried.size(), tried_before + left.size()));
      if (pending.flushing) continue;
      tried.insert(identify(pending));
      const Status flushed = flush_pending(store, pending);
      if (!flushed.ok()) outcome.failures.push_back(flushed.error());
    }
    if (tried.size() > tried_before) continue;
    if (store.clock().now() >= deadline) return still_flushing(left.front().shard, patience);
    store.clock().sleep(between_drain_looks);
  }
}

/// Keeps in `moved` only the ranks that arrived.
Status check_arrival(const Store& store, const Transfer& transfer, Moved& moved) {
  const auto& [series, write, target] = transfer;
  PERDURE_ASSIGN(const auto arrived, list_shards(store.tier(target), series, write));
  std::erase_if(moved.ranks, [&](std::uint32_t rank) { return !arrived.contains(rank); });
  moved.complete = arrived.size() == write.ranks;
  return {};
}

/// Records every write that is whole on the lowest tier and has no job left to do so, whether this
/// process or the job's daemon brought it there.
Status commit_whole_writes(const Store& store, const Series& series) {
  if (store.flush_targets().empty()) return {};
  const Role target = store.flush_targets().back();
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(store.tier(target), series));
  PERDURE_ASSIGN(const Protections protections, find_protections(store, series));
  for (const auto& [write, listed] : listing.writes) {
    const auto why = protections.find(write);
    const bool running = why != protections.end() && why->second == Protection::running_job;
    if (listed.committed || listed.marked || running) continue;
    PERDURE_ASSIGN(const auto ranks, list_shards(store.tier(target), series, write));
    if (ranks.size() < write.ranks) continue;
    PERDURE_TRY(commit_write(store, target, series, write));
    Event event = event_about("complete", series, write);
    event.level = name_of(store.level(target));
    EventLog(store, write.attempt, 0).add(std::move(event));
  }
  return {};
}

/// A dead job's daemon may still be taking them.
Status await_prints(const Store& store, const Series& series, Duration patience) {
  for (const Instant deadline = store.clock().now() + patience;;) {
    PERDURE_ASSIGN(const auto pending, find_pending_prints(store, series));
    const auto busy = std::ranges::find(pending, true, &PendingFlush::flushing);
    if (busy == pending.end()) return {};
    if (store.clock().now() >= deadline) return still_flushing(busy->shard, patience);
    store.clock().sleep(between_drain_looks);
  }
}

/// For the newest shards that left nothing on this node: they were rebuilt, or never staged.
Status complete_prints(const Store& store, const Series& series) {
  const Role role = store.lowest();
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(store.tier(role), series));
  PERDURE_ASSIGN(const Protections protections, find_protections(store, series));
  for (auto at = listing.writes.rbegin(); at != listing.writes.rend(); ++at) {
    const auto& [write, listed] = *at;
    const auto why = protections.find(write);
    if (why != protections.end() && why->second == Protection::running_job) break;
    if (!listed.committed || listed.marked) continue;
    PERDURE_ASSIGN(const auto here, list_shards(store.tier(role), series, write));
    const auto ranks = ranks_without_prints(store, series, write, {here.begin(), here.end()});
    if (ranks.empty() || !is_to_have_prints(store, role, {series, write, ranks.front()})) break;
    for (const std::uint32_t rank : ranks)
      PERDURE_TRY(make_up_prints(store, role, {series, write, rank}));
  }
  return {};
}

Status salvage_series(const Store& store, const Series& series, bool dry_run,
                      DrainOutcome& outcome) {
  PERDURE_ASSIGN(const std::vector<Salvaged> all, salvage(store, series, dry_run));
  for (const Salvaged& one : all) {
    if (!one.rebuilt.empty() || one.left_parity) outcome.salvaged.emplace_back(series, one);
  }
  return {};
}

}  // namespace

Result<DrainOutcome> plan_drain(const Store& store) {
  PERDURE_ASSIGN(const std::vector<Series> all_series, list_series(store));
  PERDURE_ASSIGN(const auto all_pending, find_all_pending(store, all_series));
  DrainOutcome outcome{.staging_bytes = staging_bytes(store)};
  for (const PendingFlush& pending : all_pending) {
    outcome.transfers[identify(pending).first].ranks.insert(pending.shard.rank);
  }
  for (auto& [transfer, moved] : outcome.transfers) {
    PERDURE_ASSIGN(auto ranks,
                   list_shards(store.tier(transfer.target), transfer.series, transfer.write));
    ranks.insert(moved.ranks.begin(), moved.ranks.end());
    moved.complete = ranks.size() == transfer.write.ranks;
  }
  for (const Series& series : all_series) {
    PERDURE_TRY(salvage_series(store, series, /*dry_run=*/true, outcome));
  }
  return outcome;
}

Result<DrainOutcome> drain(const Store& store, Duration patience,
                           const std::function<void(double)>& on_progress) {
  PERDURE_ASSIGN(const std::vector<Series> all_series, list_series(store));
  const std::uint64_t bytes_before = staging_bytes(store);
  DrainOutcome outcome;
  const auto note = [&](const Status& status) {
    if (!status.ok()) outcome.failures.push_back(status.error());
  };
  note(flush_all(store, all_series, patience, on_progress, outcome));
  for (auto& [transfer, moved] : outcome.transfers) note(check_arrival(store, transfer, moved));
  std::erase_if(outcome.transfers, [](const auto& entry) { return entry.second.ranks.empty(); });
  for (const Series& series : all_series) {
    note(salvage_series(store, series, /*dry_run=*/false, outcome));
    note(commit_whole_writes(store, series));
    if (outcome.failures.empty()) note(await_prints(store, series, patience));
  }

  // After a failure this would only try the same shards again.
  if (outcome.failures.empty()) note(adopt_leftovers(store, all_series));
  for (const Series& series : all_series) {
    if (outcome.failures.empty()) note(complete_prints(store, series));
  }
  reclaim_staging(store);
  outcome.staging_bytes = staging_bytes(store);
  outcome.freed_bytes = bytes_before - std::min(bytes_before, outcome.staging_bytes);
  return outcome;
}

}  // namespace perdure::cli
