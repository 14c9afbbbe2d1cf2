#include "checkpoint/client/housekeeper.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/units.hpp"
#include "checkpoint/redundancy/parity_file.hpp"
#include "checkpoint/staging/leftover_parity.hpp"
#include "checkpoint/staging/leftovers.hpp"
#include "storage/store/prints.hpp"
#include "storage/store/prune.hpp"
#include "storage/store/records.hpp"

namespace perdure {
namespace {

/// A tier that keeps everything gets its warning this many versions before it is full.
constexpr std::uint64_t versions_of_notice = 3;
constexpr int outrun_prunes_before_warning = 16;
/// Some programs put the step in the name, and so write ever more series.
constexpr std::size_t most_claims = 64;
constexpr std::size_t most_overdue = 64;
/// A listing of a series that keeps all is spread over commits, at this many writes for each.
constexpr std::size_t writes_listed_per_commit = 16;

std::string_view retention_key(const Store& store, Role role) {
  if (store.named(role) != nullptr) return "keep";
  return role == Role::persistent ? "max_versions" : "scratch_versions";
}

}  // namespace

Housekeeper::Housekeeper(const Membership& member, Callbacks callbacks)
    : member_(member),
      store_(*member.store),
      callbacks_(std::move(callbacks)),
      holds_(store_),
      events_(store_, member.attempt, member.rank),
      worker_("perdure-keep", member.settings.mode != Mode::sync) {}

void Housekeeper::post(std::function<Status()> job) {
  worker_.post([this, job = std::move(job)] {
    (void)without_exceptions([&]() -> Status {
      const Status outcome = without_exceptions(job);
      if (outcome.ok()) return {};
      callbacks_.on_failure(outcome.error());
      events_.add({.kind = "error", .message = outcome.error().message});
      return {};
    });
  });
}

void Housekeeper::log(Event event) {
  if (member_.rank != 0 && event.kind != "error" && event.kind != "warning") return;
  event.time = store_.clock().wall();
  post([this, event = std::move(event)]() -> Status {
    events_.add(event);
    return {};
  });
}

bool Housekeeper::drain() { return worker_.drain(member_.settings.timeout); }

bool Housekeeper::looks_after(Role role) const {
  return store_.is_shared(role) ? member_.rank == 0 : member_.leads_node();
}

void Housekeeper::adopt() {
  if (!member_.leads_node()) return;
  post([this]() -> Status {
    if (member_.rank == 0) events_.remove_old_logs();
    // The root has a folder for each owner, so they mustn't all list it.
    if (const Role lowest = store_.roles().back();
        looks_after(lowest) && member_.owner.value_or(0) == 0) {
      remove_unfinished_identities(store_.tier(lowest));
    }
    for (const StagingFolder& folder : list_staging_folders(member_.settings.staging_dir)) {
      if (folder.in_use || folder.bytes == 0 || folder.path == store_.address().staging) continue;
      reclaim_staging(Store({.staging = folder.path}));
    }
    // The shards stay where they are, and this attempt may well succeed where that one didn't.
    const Status adopted =
        adopt_leftovers(store_, list_local_series(store_, member_.owner).value_or({}),
                        member_.persisted, [this] { worker_.note_progress(); });
    if (!adopted.ok()) warn(adopted.error().message + "; an earlier job left it on this node");
    return {};
  });
}

void Housekeeper::reclaim_once() {
  {
    const std::lock_guard lock(mutex_);
    if (!member_.leads_node() || std::exchange(reclaimed_, true)) return;
  }
  post([this]() -> Status {
    reclaim_staging(store_);
    return {};
  });
}

void Housekeeper::begin_reading(std::uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  reading_until_ = sequence;
}

void Housekeeper::end_reading_before(std::uint64_t sequence) {
  {
    const std::lock_guard lock(mutex_);
    if (!reading_until_) return;
  }
  post([this, sequence]() -> Status {
    const std::lock_guard lock(mutex_);
    if (!reading_until_ || sequence < *reading_until_) return {};
    reading_until_.reset();
    holds_.release_readers();
    return {};
  });
}

void Housekeeper::claim(const Series& series) {
  std::optional<Series> dropped;
  {
    const std::lock_guard lock(mutex_);
    if (std::find(claimed_.begin(), claimed_.end(), series) != claimed_.end()) return;
    claimed_.push_back(series);
    if (claimed_.size() > most_claims) {
      dropped = std::move(claimed_.front());
      claimed_.pop_front();
    }
  }
  for (const Role role : store_.flush_targets()) {
    if (!looks_after(role)) continue;
    post([this, role, series, dropped]() -> Status {
      holds_.hold_for_writing(role, series, member_.attempt);
      if (dropped) holds_.release_writer(*dropped);
      return {};
    });
  }
}

void Housekeeper::claim_now(const Series& series) {
  claim(series);
  for (const Role role : store_.flush_targets()) {
    if (looks_after(role)) holds_.hold_for_writing(role, series, member_.attempt);
  }
}

void Housekeeper::completed(Role role, const Series& series, const WriteId& write,
                            std::uint64_t bytes) {
  if (!looks_after(role) || !store_.has(role)) return;
  bool is_first = false;
  {
    const std::lock_guard lock(mutex_);
    std::vector<WriteId>& waiting = uncommitted_[{role, series}];
    is_first = waiting.empty();
    waiting.push_back(write);
  }
  if (!is_first) return;
  post([this, shelf = Shelf(role, series), bytes]() -> Status {
    const Status kept = commit_and_prune_shelf(shelf);
    if (!kept.ok()) return store_.on_tier(shelf.first, kept.error());
    warn_if_filling(shelf.first,
                    bytes * (store_.is_shared(shelf.first) ? member_.ranks : member_.node.size));
    return {};
  });
}

Status Housekeeper::commit_and_prune_shelf(const Shelf& shelf) {
  const auto& [role, series] = shelf;
  std::vector<WriteId> writes;
  {
    const std::lock_guard lock(mutex_);
    writes = std::move(uncommitted_.extract(shelf).mapped());
  }
  std::sort(writes.begin(), writes.end());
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
    worker_.note_progress();
  }
  return must_prune ? prune_shelf(shelf, writes.back()) : Status{};
}

Status Housekeeper::prune_shelf(const Shelf& shelf, const WriteId& anchor) {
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
  request.on_progress = [this] { worker_.note_progress(); };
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
  if (reviewed_.size() >= most_claims) reviewed_.clear();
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

bool Housekeeper::is_unsettled(const Shelf& shelf, const WriteId& write, const WriteId& anchor) {
  if (write.attempt != member_.attempt || !callbacks_.is_unsettled(write)) return false;
  if (member_.settings.takes_fingerprints()) unfinished_[shelf] = anchor;
  return true;
}

Status Housekeeper::prune_prints(const Shelf& shelf, const WriteId& anchor,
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
    worker_.note_progress();
  }
  return {};
}

void Housekeeper::finish_pruning() {
  post([this]() -> Status {
    for (const auto& [shelf, anchor] : std::exchange(unfinished_, {})) {
      const Status pruned = prune_shelf(shelf, anchor);
      if (!pruned.ok()) return store_.on_tier(shelf.first, pruned.error());
    }
    return {};
  });
}

void Housekeeper::record_redundancy(const ShardId& shard) {
  if (!member_.leads_node()) return;
  post([this, shard]() -> Status {
    const Role role = *parity_role(store_);
    Tier& tier = store_.tier(role);
    if (!tier.exists(write_folder(shard.series, shard.write)).value_or(false)) return {};
    const Status put = tier.put(redundant_record_key(shard.series, shard.write), record_content());
    return put.ok() || put.is(ErrorKind::not_found) ? Status{} : store_.on_tier(role, put.error());
  });
}

void Housekeeper::release_guarded(const Series& series) {
  if (!member_.leads_node()) return;
  post([this, series]() -> Status {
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
  });
}

void Housekeeper::look_for(const Series& series, const WriteId& write) {
  if (!looks_after(Role::persistent)) return;
  post([this, series, write]() -> Status {
    std::deque<WriteId>& writes = overdue_[series];
    writes.push_back(write);
    if (writes.size() > most_overdue) writes.pop_front();
    // A pack is synced before it gets its name, so a full set is as good as the ranks' word.
    for (auto at = writes.end(); at != writes.begin();) {
      const auto ranks = list_shards(store_.tier(Role::persistent), series, *--at);
      if (!ranks.ok() || ranks->size() < at->ranks) continue;
      const WriteId whole = *at;
      writes.erase(writes.begin(), at + 1);
      const Status kept = prune_shelf({Role::persistent, series}, whole);
      return kept.ok() ? kept : store_.on_tier(Role::persistent, kept.error());
    }
    return {};
  });
}

void Housekeeper::warn_if_filling(Role role, std::uint64_t version_bytes) {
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

void Housekeeper::warn_once(const std::string& message) {
  if (std::exchange(last_warning_, message) == message) return;
  warn(message);
  events_.add({.kind = "warning", .message = message});
}

void Housekeeper::abandon(const ShardId& shard) {
  post([this, shard]() -> Status {
    // What stays is invisible, and the next prune takes it.
    if (const auto role = member_.topology.scheme.parity > 0 ? parity_role(store_) : std::nullopt) {
      (void)remove_parity(store_.tier(*role), shard.series, shard.write, shard.rank);
    }
    for (const Role role : store_.flush_targets()) (void)remove_shard(store_, role, shard);
    return {};
  });
}

void Housekeeper::abandon_prints(const ShardId& shard) {
  if (!member_.settings.takes_fingerprints()) return;
  post([this, shard]() -> Status {
    Tier& tier = store_.tier(store_.lowest());
    // Only a listing finds an aggregated file, but ranks that are out of step name other writes.
    if (looks_after(store_.lowest())) {
      (void)remove_prints(tier, shard.series, shard.write);
    } else {
      (void)tier.remove(prints_key(shard.series, shard.write, {shard.rank}));
      (void)tier.remove_folder(prints_folder(shard.series, shard.write));
    }
    return {};
  });
}

}  // namespace perdure
