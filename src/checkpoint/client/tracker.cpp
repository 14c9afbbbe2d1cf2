#include "checkpoint/client/tracker.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "checkpoint/staging/spilled.hpp"

namespace perdure {
namespace {

/// The lowest tier, and the safest if that is another, as a disk is above a tier in memory.
std::set<Role> goals_in(const Store& store) {
  Role safest = store.lowest();
  for (const Role role : store.flush_targets()) {
    if (store.level(role) > store.level(safest)) safest = role;
  }
  return {safest, store.lowest()};
}

}  // namespace

Tracker::Tracker(const Membership& member, SlotPool& pool)
    : member_(member),
      store_(*member.store),
      pool_(pool),
      ledger_(goals_in(store_), store_.address().named.size()),
      last_checkpoint_(store_.clock().now()),
      changes_(member),
      housekeeper_(member, {[this](const Error& error) { add_failure(error); },
                            [this](const WriteId& write) {
                              const std::lock_guard lock(mutex_);
                              const WriteEntry* entry = ledger_.find(write.sequence);
                              return entry != nullptr && !entry->settled;
                            },
                            std::bind_front(&Tracker::is_guarded, this)}),
      dispatcher_(member.store, member.settings,
                  [this](const StepOutcome& step) { on_step(step); }) {}

void Tracker::on_prints(std::function<void(const ShardId&)> listener) {
  const std::lock_guard lock(mutex_);
  on_prints_ = std::move(listener);
}

ShardId Tracker::begin(const Series& series, std::uint64_t version) {
  const std::lock_guard lock(mutex_);
  const WriteId write{member_.attempt, 0, version, member_.ranks};
  return ledger_.add({series, write, member_.rank}, store_.clock().now()).shard;
}

std::vector<WriteId> Tracker::bases_for(const ShardId& shard) {
  const std::lock_guard lock(mutex_);
  if (!member_.settings.incremental) return {};
  std::vector<WriteId> bases = ledger_.offer_bases(shard);
  if (const auto restored = restored_.find(shard.series); restored != restored_.end()) {
    bases.push_back(restored->second);
  }
  const auto found = member_.persisted.find(shard.series);
  if (found != member_.persisted.end() && found->second) bases.push_back(*found->second);
  return bases;
}

void Tracker::note_restored(const Series& series, const WriteId& write) {
  const std::lock_guard lock(mutex_);
  restored_[series] = write;
  if (liaison_) liaison_->note_restored(series, write);
}

/// Each rank goes by its own clock. Where they differ, those that said no follow on hearing of it.
bool Tracker::wants_persistent(const WriteEntry& entry) const {
  const std::vector<Role>& targets = store_.flush_targets();
  if (targets.empty() || targets.back() != Role::persistent) return false;
  if (liaison_ && liaison_->order()) return true;
  const auto last = last_persisted_.find(entry.shard.series);
  return last == last_persisted_.end() ||
         entry.began - last->second >= member_.settings.persistent_interval;
}

Status Tracker::hand_over(const ShardId& shard, WrittenShard written) {
  housekeeper_.claim(shard.series);
  const std::lock_guard lock(mutex_);
  if (shard.write.sequence < ledger_.announced()) {
    // A fence gave up on it, and has told the other ranks so.
    if (written.slot) pool_.unborrow(shard.write.sequence, /*on_lower_tier=*/false);
    pool_.decide(shard, /*complete=*/false);
    housekeeper_.abandon(shard);
    return {};
  }
  WriteEntry& entry = *ledger_.find(shard.write.sequence);
  entry.taken = true;
  entry.bytes = written.bytes;
  entry.unflushed = written.unflushed;
  ledger_.reach(entry, written.role);
  entry.wanted = wants_persistent(entry) || written.role == Role::persistent;
  if (entry.wanted) last_persisted_[shard.series] = entry.began;

  Event event = event_about("checkpoint", shard.series, shard.write);
  event.bytes = written.bytes;
  event.seconds = to_seconds(store_.clock().now() - entry.began);
  housekeeper_.log(std::move(event));

  if (liaison_) liaison_->note_taken(shard, written.bytes);

  entry.wants_parity = safety_ && safety_->wants_parity(shard.series);
  if (entry.wants_parity) protect(entry, /*is_awaited=*/false);
  std::vector<Role> targets;
  for (const Role role : store_.flush_targets()) {
    if (role > written.role && (role != Role::persistent || entry.wanted)) targets.push_back(role);
  }
  // Borrowed first, since the flush may free the slot.
  const bool takes_prints = member_.settings.takes_fingerprints();
  auto slot_for_prints =
      takes_prints && written.slot ? pool_.borrow(shard.write.sequence) : nullptr;
  Status outcome;
  if (written.slot || !targets.empty()) {
    if (member_.settings.mode == Mode::sync) sync_outcome_ = &outcome;
    submit(entry, {.source = written.role, .targets = std::move(targets), .in_company = true},
           std::move(written.slot));
    sync_outcome_ = nullptr;
  }
  if (takes_prints) {
    ++prints_;
    submit(entry,
           {.source = written.role,
            .targets = {store_.lowest()},
            .in_company = true,
            .takes_prints = true},
           std::move(slot_for_prints));
  }
  return outcome;
}

void Tracker::submit(WriteEntry& entry, FlushTask task, std::shared_ptr<SlotFile> slot) {
  ++entry.tasks;
  if (liaison_) liaison_->note_flushing(true);
  entry.submitted = store_.clock().now();
  task.shard = entry.shard;
  if (!task.takes_prints) task.bases = bases_for(entry.shard);
  dispatcher_.submit(std::move(task), std::move(slot));
}

bool Tracker::flush_late(WriteEntry& entry) {
  if (store_.lowest() == Role::persistent && !std::exchange(entry.wanted, true)) {
    Instant& last = last_persisted_[entry.shard.series];
    last = std::max(last, entry.began);
  }
  std::vector<Role> targets;
  for (const Role goal : ledger_.goals()) {
    const bool is_on_its_way = goal != store_.lowest() && entry.tasks > 0;
    if (!entry.has_reached(goal) && !is_on_its_way) targets.push_back(goal);
  }
  if (targets.empty() || entry.discarded) return true;
  auto slot = pool_.borrow(entry.shard.write.sequence);
  const auto below = entry.reached.upper_bound(Role::staging);
  if (!slot && below == entry.reached.end()) return false;
  const Role source = slot ? Role::staging : *below;
  submit(entry, {.source = source, .targets = std::move(targets)}, std::move(slot));
  return true;
}

void Tracker::flush_latest() {
  const std::lock_guard lock(mutex_);
  if (store_.flush_targets().empty()) return;
  const bool to_persistent = store_.lowest() == Role::persistent;
  for (WriteEntry* entry : ledger_.latest()) {
    if (entry->tasks > 0 && (!to_persistent || entry->wanted)) continue;
    if (flush_late(*entry)) continue;
    add_failure(make_error(ErrorKind::not_found, "cannot flush {}: it is no longer in staging",
                           describe(entry->shard.series, entry->shard.write)));
  }
}

Status Tracker::await_latest(Role role) {
  flush_latest();
  const auto is_as_safe = [&](Role other) {
    return other >= role && store_.level(other) >= store_.level(role);
  };
  const auto is_there = [&](const WriteEntry* entry) {
    return entry->discarded || std::ranges::any_of(entry->reached, is_as_safe);
  };
  PERDURE_TRY(wait_until([&] {
    return std::ranges::all_of(ledger_.latest(), [&](const WriteEntry* entry) {
      return is_there(entry) || entry->tasks == 0;
    });
  }));
  const std::lock_guard lock(mutex_);
  // Those leave out a checkpoint that has failed, or wasn't published.
  const WriteEntry* const last = ledger_.find(ledger_.announced() - 1);
  const bool is_published = failed_here_.empty() && (last == nullptr || last->complete == true);
  if (is_published && std::ranges::all_of(ledger_.latest(), is_there)) return {};
  Status failure = take_failure_for_wait(/*collective=*/true);
  failure.also(make_error(ErrorKind::io, "the last checkpoint didn't reach the {} tier",
                          store_.name_of(role)));
  return failure;
}

void Tracker::on_step(const StepOutcome& step) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t sequence = step.shard.write.sequence;
  WriteEntry& entry = *ledger_.find(sequence);
  const bool landed = step.status.ok() && step.target.has_value();
  if (landed) ledger_.reach(entry, *step.target);
  if (landed && *step.target == store_.flush_targets().front()) {
    pace_.note_ended(entry.unflushed, entry.submitted, store_.clock().now());
  }
  if (step.target && step.status.is(ErrorKind::no_space)) {
    housekeeper_.make_room(*step.target, step.shard.series);
  }
  if (step.frees_slot) pool_.unborrow(sequence, landed);
  free_spilled();
  if (step.ends_task) --entry.tasks;
  if (liaison_) liaison_->note_flushing(ledger_.tasks() > 0);
  if (step.took_prints) --prints_;
  if (step.took_prints && on_prints_) on_prints_(step.shard);
  if (landed) cost_.flush = store_.clock().now() - entry.submitted;
  if (sync_outcome_ != nullptr) {
    sync_outcome_->also(step.status);
  } else if (!step.status.ok()) {
    add_failure(step.status.error());
  }
  // With nobody to ask, a process needn't wait for its next call to act on this.
  if (member_.ranks == 1 && sequence < ledger_.announced() && undecided_.empty()) {
    learn(ledger_.tally(/*of_checkpoint=*/false), /*of_checkpoint=*/false);
  }
  changed_.notify_all();
}

void Tracker::forget(const Series& series) {
  const std::lock_guard lock(mutex_);
  ledger_.discard(series);
}

void Tracker::free_spilled() {
  for (ShardId& shard : pool_.take_released_spills()) {
    housekeeper_.post([this, shard = std::move(shard)]() -> Status {
      remove_spilled(store_, shard);
      return {};
    });
  }
}

Status Tracker::wait_until(const std::function<bool()>& condition) {
  const Duration timeout = member_.settings.timeout;
  std::unique_lock lock(mutex_);
  while (true) {
    const std::uint64_t before = dispatcher_.progress() + activity_;
    if (changed_.wait_for(lock, timeout, condition)) return {};
    if (dispatcher_.progress() + activity_ != before) continue;
    const Role lowest = store_.lowest();
    const std::string path = store_.tier(lowest).locate("");
    return store_.on_tier(
        lowest,
        {ErrorKind::timeout,
         fmt::format("the flush to {} has made no progress for {}; `timeout` sets this limit", path,
                     format_duration(timeout)),
         path});
  }
}

void Tracker::notify() {
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

std::size_t Tracker::tasks() {
  const std::lock_guard lock(mutex_);
  return ledger_.tasks() + duties_;
}

std::uint64_t Tracker::writes_announced() {
  const std::lock_guard lock(mutex_);
  return ledger_.announced();
}

Status Tracker::drain() {
  PERDURE_TRY(await_duties(0));
  return wait_until([&] { return ledger_.tasks() == 0; });
}

Status Tracker::await_flushes_to(Role role) {
  return wait_until([&] { return ledger_.on_the_way_to(role).empty(); });
}

Status Tracker::await_prints() {
  return wait_until([&] { return prints_ == 0; });
}

Level Tracker::best_level() {
  const std::lock_guard lock(mutex_);
  if (!any_complete_) return Level::none;
  Level best = safety_ ? Level::redundant : Level::staged;
  for (const Role role : store_.flush_targets()) best = std::max(best, store_.level(role));
  return best;
}

void Tracker::add_failure(const Error& error) {
  const std::lock_guard lock(mutex_);
  if (!for_checkpoint_) for_checkpoint_ = error;
  if (!for_wait_) for_wait_ = error;
}

std::optional<Error> Tracker::take_failure_for_checkpoint() {
  const std::lock_guard lock(mutex_);
  return std::exchange(for_checkpoint_, std::nullopt);
}

void Tracker::forget_reported_failures() {
  const std::lock_guard lock(mutex_);
  for_wait_ = for_checkpoint_;
}

Status Tracker::take_failure_for_wait(bool collective) {
  const std::lock_guard lock(mutex_);
  Status failure;
  if (for_wait_) failure = *for_wait_;
  for_wait_.reset();
  for_checkpoint_.reset();
  if (collective && !failed_here_.empty()) {
    failure.also(failed_here_.begin()->second);
    failed_here_.clear();
  }
  return failure;
}

}  // namespace perdure
