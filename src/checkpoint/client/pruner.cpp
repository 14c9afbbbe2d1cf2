#include "checkpoint/client/pruner.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/units.hpp"
#include "checkpoint/staging/leftover_parity.hpp"
#include "checkpoint/staging/leftovers.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/prints.hpp"
#include "storage/store/prune.hpp"

namespace perdure {
namespace {

/// A tier that keeps everything gets its warning this many versions before it is full.
constexpr std::uint64_t versions_of_notice = 3;
constexpr int outrun_prunes_before_warning = 16;
/// Some programs put the step in the name, and so write ever more series.
constexpr std::size_t most_reviewed = 64;
constexpr std::size_t most_overdue = 64;
/// A listing of a series that keeps all is spread over commits, at this many writes for each.
constexpr std::size_t writes_listed_per_commit = 16;

std::string_view retention_key(const Store& store, Role role) {
  if (store.named(role) != nullptr) return "keep";
  return role == Role::persistent ? "max_versions" : "scratch_versions";
}

}  // namespace

Pruner::Pruner(const Membership& member, EventLog& events, Callbacks callbacks)
    : member_(member), store_(*member.store), events_(events), callbacks_(std::move(callbacks)) {}

Status Pruner::commit(const Shelf& shelf, std::vector<WriteId> writes, std::uint64_t shard_bytes) {
  const Role role = shelf.first;
  std::sort(writes.begin(), writes.end());
  const Status kept = commit_and_prune_shelf(shelf, writes);
  if (!kept.ok()) return store_.on_tier(role, kept.error());
  warn_if_filling(role, shard_bytes * (store_.is_shared(role) ? member_.ranks : member_.node.size));
  return {};
}

Status Pruner::commit_and_prune_shelf(const Shelf& shelf, const std::vector<WriteId>& writes) {
  const auto& [role, series] = shelf;
  if (role == Role::staging && !store_.address().staging_is_kept) {
    if (callbacks_.is_guarded(series, WriteId{})) {
      held_back_[shelf] = writes.back();
    } else {
      drop_superseded_slots(store_, series, writes.back());
      // For a job without redundancy that follows one with it.
      drop_staged_parity(store_, series,
                         [&](const WriteId& write) { return write.attempt < member_.attempt; });
    }
    return {};
  }
  LastPrune& last = last_prunes_[shelf];
  bool must_prune = false;
  for (const WriteId& write : writes) {
    must_prune = must_prune || last.commits_to_skip == 0 || write.version <= last.highest_version;
    if (must_prune && write == writes.back()) break;
    const Status committed = commit_write(store_, role, series, write);
    if (!committed.is(ErrorKind::not_found)) PERDURE_TRY(committed);
    must_prune = must_prune || !committed.ok();
    if (!must_prune) last = {write.version, last.commits_to_skip - 1};
    callbacks_.on_progress();
  }
  return must_prune ? prune_shelf(shelf, writes.back()) : Status{};
}

Status Pruner::prune_shelf(const Shelf& shelf, const WriteId& anchor) {
  const auto& [role, series] = shelf;
  last_prunes_.erase(shelf);
  PruneRequest request{role, series, anchor, member_.versions_kept(role)};
  held_back_.erase(shelf);
  unfinished_.erase(shelf);
  request.in_use = [&](const WriteId& write) {
    const bool guarded =
        !store_.is_shared(shelf.first) && callbacks_.is_guarded(shelf.second, write);
    if (guarded && request.keep != 0) held_back_[shelf] = anchor;
    return guarded || is_unsettled(shelf, write, anchor);
  };
  request.review = reviewed_.erase(shelf) == 0;
  request.on_progress = callbacks_.on_progress;
  const Result<std::vector<WriteId>> removed = commit_and_prune(store_, request);
  // Later writes came faster than they could be read. The next prune, or a wait, does the rest.
  outrun_prunes_ = removed.is(ErrorKind::busy) ? outrun_prunes_ + 1 : 0;
  if (outrun_prunes_ > 0) unfinished_[shelf] = anchor;
  if (outrun_prunes_ > 0 && outrun_prunes_ < outrun_prunes_before_warning) return {};
  // The checkpoint is safe, and the version that is in the way will be pruned in its turn.
  if (removed.is(ErrorKind::damaged) || removed.is(ErrorKind::busy)) {
    warn_once(store_.on_tier(role, removed.error()).message);
    return {};
  }
  PERDURE_TRY(removed);
  if (reviewed_.size() >= most_reviewed) reviewed_.clear();
  reviewed_.insert(shelf);
  for (const WriteId& write : *removed) {
    Event event = event_about("prune", series, write);
    event.tier = store_.name_of(role);
    if (role != Role::staging) events_.add(std::move(event));
  }
  if (role == store_.lowest()) PERDURE_TRY(prune_prints(shelf, anchor, *removed));
  if (request.keep != 0) return {};
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(store_.tier(role), series));
  LastPrune last{0, listing.writes.size() / writes_listed_per_commit};
  for (const auto& [write, listed] : listing.writes) {
    if (write > anchor || listed.marked) continue;
    last.highest_version = std::max(last.highest_version, write.version);
  }
  if (last.commits_to_skip > 0) last_prunes_[shelf] = last;
  return {};
}

bool Pruner::is_unsettled(const Shelf& shelf, const WriteId& write, const WriteId& anchor) {
  if (write.attempt != member_.attempt || !callbacks_.is_unsettled(write)) return false;
  if (member_.settings.takes_fingerprints()) unfinished_[shelf] = anchor;
  return true;
}

Status Pruner::prune_prints(const Shelf& shelf, const WriteId& anchor,
                            const std::vector<WriteId>& removed) {
  const auto& [role, series] = shelf;
  Tier& tier = store_.tier(role);
  std::vector<WriteId> doomed;
  if (!member_.settings.keep_fingerprints) {
    PERDURE_ASSIGN(doomed, find_outlived_prints(store_, role, series, anchor));
  } else if (member_.settings.takes_fingerprints() && store_.is_shared(role)) {
    // What a job that died left of them can't be compared, and now can't be completed either.
    for (const WriteId& write : removed) {
      if (write.attempt == member_.attempt) continue;
      PERDURE_ASSIGN(const PrintedWrite printed, find_prints(store_, series, write));
      if (!printed.is_whole()) doomed.push_back(write);
    }
  }
  for (const WriteId& write : doomed) {
    if (!is_unsettled(shelf, write, anchor)) PERDURE_TRY(remove_prints(tier, series, write));
    callbacks_.on_progress();
  }
  return {};
}

Status Pruner::finish() {
  for (const auto& [shelf, anchor] : std::exchange(unfinished_, {})) {
    const Status pruned = prune_shelf(shelf, anchor);
    if (!pruned.ok()) return store_.on_tier(shelf.first, pruned.error());
  }
  return {};
}

Status Pruner::release_guarded(const Series& series) {
  drop_staged_parity(store_, series,
                     [&](const WriteId& write) { return !callbacks_.is_guarded(series, write); });
  for (const Role role : store_.roles()) {
    const auto held = held_back_.find({role, series});
    if (held == held_back_.end()) continue;
    const WriteId anchor = held->second;
    if (role != Role::staging || store_.address().staging_is_kept) {
      const Status pruned = prune_shelf({role, series}, anchor);
      if (!pruned.ok()) return store_.on_tier(role, pruned.error());
    } else if (!callbacks_.is_guarded(series, WriteId{})) {
      held_back_.erase(held);
      drop_superseded_slots(store_, series, anchor);
    }
  }
  return {};
}

Status Pruner::look_for(const Series& series, const WriteId& write) {
  std::deque<WriteId>& writes = overdue_[series];
  writes.push_back(write);
  if (writes.size() > most_overdue) writes.pop_front();
  // A pack is synced before it gets its name, so a full set is as good as the ranks' word.
  for (auto at = writes.end(); at != writes.begin();) {
    const auto ranks = list_shards(store_.tier(Role::persistent), series, *--at);
    if (!ranks.ok() || ranks->size() < at->ranks) continue;
    const WriteId whole = *at;
    writes.erase(writes.begin(), at + 1);
    if (writes.empty()) overdue_.erase(series);
    const Status kept = prune_shelf({Role::persistent, series}, whole);
    return kept.ok() ? kept : store_.on_tier(Role::persistent, kept.error());
  }
  return {};
}

Status Pruner::bypassed(const Shelf& shelf, const WriteId& write) {
  const auto& [role, series] = shelf;
  if (member_.versions_kept(role) == 0) return {};
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(store_.tier(role), series));
  std::vector<WriteId> partial;
  for (const auto& [older, listed] : listing.writes) {
    if (older >= write) break;
    if (older.attempt != member_.attempt || listed.committed || listed.is_retired()) continue;
    if (callbacks_.is_unsettled(older) || callbacks_.is_guarded(series, older)) continue;
    partial.push_back(older);
  }
  return status_of(
      delete_writes(store_, role, series, partial, {.on_progress = callbacks_.on_progress}));
}

Status Pruner::make_room(const Shelf& shelf) {
  const auto& [role, series] = shelf;
  Tier& tier = store_.tier(role);
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier, series));
  const std::set<Attempt> running = running_writers(listing.holds, store_.clock().wall());
  for (const auto& [write, listed] : listing.writes) {
    if (write.attempt.generation >= member_.attempt.generation) break;
    if (listed.committed || running.contains(write.attempt)) continue;
    const std::string folder = write_folder(series, write);
    PERDURE_ASSIGN(const auto entries, tier.list(folder));
    for (const TierEntry& entry : entries) {
      if (!parse_shard_file(entry.unfinished_name)) continue;
      PERDURE_TRY(tier.remove(folder + '/' + entry.name));
    }
  }
  return {};
}

void Pruner::warn_if_filling(Role role, std::uint64_t version_bytes) {
  if (role == Role::staging || warned_of_filling_) return;
  Tier& tier = store_.tier(role);
  const VolumeFacts volume = tier.facts().value_or({});
  const bool keeps_all = member_.versions_kept(role) == 0;
  if (volume.total_bytes == 0 ||
      volume.free_bytes >= version_bytes * (keeps_all ? versions_of_notice : 1)) {
    return;
  }
  warned_of_filling_ = true;
  const std::string message = fmt::format(
      "{} will soon be full: it has {} free, and a version takes {}; {} `{}`, or make room",
      tier.locate(""), format_size(volume.free_bytes), format_size(version_bytes),
      keeps_all ? "set" : "lower", retention_key(store_, role));
  warn_once(message);
}

void Pruner::warn_once(const std::string& message) {
  if (std::exchange(last_warning_, message) == message) return;
  warn(message);
  events_.add({.kind = "warning", .message = message});
}

}  // namespace perdure
