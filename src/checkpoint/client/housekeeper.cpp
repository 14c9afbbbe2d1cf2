#include "checkpoint/client/housekeeper.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "checkpoint/redundancy/parity_file.hpp"
#include "checkpoint/staging/leftover_parity.hpp"
#include "checkpoint/staging/leftovers.hpp"
#include "storage/store/find_shard.hpp"
#include "storage/store/prints.hpp"
#include "storage/store/prune.hpp"
#include "storage/store/records.hpp"

namespace perdure {
namespace {

/// Some programs put the step in the name, and so write ever more series.
constexpr std::size_t most_claims = 64;

}  // namespace

Housekeeper::Housekeeper(const Membership& member, Callbacks callbacks)
    : member_(member),
      store_(*member.store),
      callbacks_(std::move(callbacks)),
      holds_(store_),
      events_(store_, member.attempt, member.rank),
      pruner_(
          member, events_,
          {callbacks_.is_unsettled, callbacks_.is_guarded, [this] { worker_.note_progress(); }}),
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
  post([this, shelf = Pruner::Shelf(role, series), bytes]() -> Status {
    std::vector<WriteId> writes;
    {
      const std::lock_guard lock(mutex_);
      writes = std::move(uncommitted_.extract(shelf).mapped());
    }
    return pruner_.commit(shelf, std::move(writes), bytes);
  });
}

void Housekeeper::finish_pruning() {
  post([this] { return pruner_.finish(); });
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
  post([this, series] { return pruner_.release_guarded(series); });
}

void Housekeeper::look_for(const Series& series, const WriteId& write) {
  if (!looks_after(Role::persistent)) return;
  post([this, series, write] { return pruner_.look_for(series, write); });
}

// The flushes to a tier that is failing report that, so these two don't.

void Housekeeper::bypassed(Role role, const Series& series, const WriteId& write) {
  if (!looks_after(role)) return;
  post([this, role, series, write]() -> Status {
    (void)pruner_.bypassed({role, series}, write);
    return {};
  });
}

void Housekeeper::make_room(Role role, const Series& series) {
  if (store_.is_shared(role) && !may_list_shared(store_, member_.ranks)) return;
  post([this, role, series]() -> Status {
    (void)pruner_.make_room({role, series});
    return {};
  });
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
