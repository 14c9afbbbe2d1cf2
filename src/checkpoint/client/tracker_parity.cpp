// The part of Tracker that an attempt with redundancy needs.

#include "checkpoint/client/tracker.hpp"

namespace perdure {
namespace {

/// How often a rank that waits for its duties asks whether the others took those writes at all.
constexpr Duration tally_check = std::chrono::milliseconds(10);
/// Duties that may be in progress when a write begins, if slots are freed by a flush.
constexpr std::size_t most_duties_behind = 2;

}  // namespace

void Tracker::take_duty(Duty duty, const net::Options& options) {
  const std::lock_guard lock(mutex_);
  duty_ = std::move(duty);
  peer_options_ = options;
  safety_.emplace(member_.attempt, member_.topology.ec_interval, store_.clock().now());
  if (store_.level(store_.lowest()) != Level::durable) ledger_.expect_parity();
}

/// The node's other ranks may be ahead of this one, and have made parity that it knows nothing of.
bool Tracker::is_guarded(const Series& series, const WriteId& write) {
  const std::lock_guard lock(mutex_);
  return safety_ && (safety_->is_guarded(series, write) ||
                     (write.attempt == member_.attempt && ledger_.may_get_parity(write.sequence)));
}

void Tracker::protect(WriteEntry& entry, bool is_awaited) {
  const ShardId& shard = entry.shard;
  entry.is_protecting = true;
  entry.settled = false;
  ++duties_;
  safety_->begin(shard);
  pool_.guard(shard.write.sequence, true);
  dispatcher_.submit(ParityTask{0, shard.series, shard.write, duty_}, peer_options_,
                     [this, is_awaited, sequence = shard.write.sequence](const Status& outcome) {
                       const std::lock_guard lock(mutex_);
                       WriteEntry& done = *ledger_.find(sequence);
                       done.is_protecting = false;
                       done.has_parity = outcome.ok();
                       --duties_;
                       // Another rank may have discarded the series. If not, a wait tries again.
                       const bool may_be_discarded =
                           outcome.is(ErrorKind::not_found) && done.complete && !is_awaited;
                       if (!outcome.ok() && done.complete != false && !may_be_discarded) {
                         add_failure(outcome.error());
                       }
                       changed_.notify_all();
                     });
  if (entry.complete) dispatcher_.decide(shard.write, *entry.complete);
}

void Tracker::protect_restored(const Series& series, const WriteId& write, const Duty& duty) {
  const std::lock_guard lock(mutex_);
  ++duties_;
  dispatcher_.submit(ParityTask{0, series, write, duty}, peer_options_,
                     [this](const Status& outcome) {
                       const std::lock_guard inner(mutex_);
                       --duties_;
                       // A node lets go of it on hearing that a later write is durable.
                       if (!outcome.ok() && !outcome.is(ErrorKind::not_found))
                         add_failure(outcome.error());
                       changed_.notify_all();
                     });
  dispatcher_.decide(write, /*complete=*/true);
}

void Tracker::protect_latest() {
  const std::lock_guard lock(mutex_);
  if (!safety_ || store_.level(store_.lowest()) == Level::durable) return;
  for (WriteEntry* entry : ledger_.latest()) {
    if (!entry->has_parity && !entry->is_protecting && !entry->discarded) {
      protect(*entry, /*is_awaited=*/true);
    }
  }
}

/// Where a write stays in staging, the tally of the next must be able to say that it is redundant.
/// Then three slots are enough: the newest known to be, the one after it, and the one being
/// written.
Status Tracker::pace_parity() {
  if (!safety_) return {};
  if (safety_->has_rounds()) PERDURE_TRY(collect(0));
  const std::vector<Role>& targets = store_.flush_targets();
  const bool flushes_all =
      !targets.empty() && (targets.front() != Role::persistent ||
                           member_.settings.persistent_interval == Duration::zero());
  Status waited = await_duties(flushes_all ? most_duties_behind : 0);
  if (!waited.is(ErrorKind::timeout)) return waited;
  add_failure(waited.error().within("cannot make earlier versions redundant"));
  return {};
}

Status Tracker::await_duties(std::size_t still_out) {
  const auto is_done = [&] { return duties_ <= still_out; };
  // A duty waits for a shard that a rank failed to take until a tally says so. Its own deadline
  // bounds that, and it shows progress meanwhile.
  for (Duration waited{0}; awaits_others() && waited < member_.settings.timeout;
       waited += tally_check) {
    PERDURE_TRY(collect(SIZE_MAX));
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, awaits_others() ? tally_check : Duration{0}, is_done)) return {};
  }
  return wait_until(is_done);
}

void Tracker::follow_parity(const News& news) {
  std::set<Series> changed;
  if (const WriteEntry* entry = news.decided ? news.decided->write : nullptr) {
    if (entry->wants_parity && *entry->complete) safety_->note_chosen(entry->shard.series);
    dispatcher_.decide(entry->shard.write, *entry->complete);
  }
  const auto note_safe = [&](const ShardId& shard) {
    pool_.supersede_kept(shard);
    changed.insert(shard.series);
  };
  for (const WriteEntry* entry : news.redundant) {
    Event event = event_about("complete", entry->shard.series, entry->shard.write);
    event.level = name_of(Level::redundant);
    housekeeper_.log(std::move(event));
    safety_->note_redundant(entry->shard);
    if (!entry->discarded) housekeeper_.record_redundancy(entry->shard);
    note_safe(entry->shard);
  }
  for (const auto& [entry, role] : news.completed) {
    if (store_.level(role) != Level::durable) continue;
    safety_->note_durable(entry->shard);
    note_safe(entry->shard);
  }
  for (const ShardId& shard : safety_->unsettled()) {
    // A wait tries again only on the ranks that failed, so the others keep what they have.
    if (ledger_.may_get_parity(shard.write.sequence)) continue;
    const WriteEntry* entry = ledger_.find(shard.write.sequence);
    if (entry == nullptr || (entry->settled && entry->is_idle())) safety_->note_settled(shard);
  }
  for (const ShardId& shard : safety_->take_released()) {
    pool_.guard(shard.write.sequence, false);
    changed.insert(shard.series);
  }
  free_spilled();
  for (const Series& series : changed) housekeeper_.release_guarded(series);
}

}  // namespace perdure
