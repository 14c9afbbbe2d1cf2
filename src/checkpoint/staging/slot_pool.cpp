#include "checkpoint/staging/slot_pool.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "base/log.hpp"
#include "base/threads.hpp"
#include "checkpoint/staging/spilled.hpp"

namespace perdure {
namespace {

using Action = SlotChoice::Action;

/// Each slot costs a descriptor. Older complete ones are let go, to be plain files in scratch.
constexpr std::size_t most_slots = 64;
/// A slot beyond the depth goes once this many checkpoints in a row could have done without it.
constexpr std::size_t most_checkpoints_with_surplus = 16;
/// A restore checks and then reads, and preparing shouldn't start in between.
constexpr Duration gap_in_a_restore = std::chrono::milliseconds(10);

}  // namespace

SlotPool::SlotPool(const Store& store, const StagingOptions& options)
    : store_(store),
      options_(options),
      memory_(store, options),
      preparer_(start_thread("perdure-stage", [this] { prepare_until_stopped(); })) {}

SlotPool::~SlotPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }
  preparer_.join();
  for (const Entry& entry : entries_) {
    const bool unneeded = standing_of(entry) == SlotStanding::expendable;
    if (!entry.shard || (unneeded && !store_.address().staging_is_kept)) {
      memory_.remove(entry.slot, entry.shard);
      if (entry.shard && entry.spilled) released_spills_.push_back(*entry.shard);
    }
  }
  for (const ShardId& shard : released_spills_) remove_spilled(store_, shard);
}

SlotStanding SlotPool::standing_of(const Entry& entry) {
  if (!entry.shard) return SlotStanding::spare;
  if (entry.borrowers > 0) return SlotStanding::busy;
  const bool failed = entry.complete == false;
  return entry.on_lower_tier || (entry.superseded && !entry.guarded) || failed
             ? SlotStanding::expendable
             : SlotStanding::needed;
}

/// The preparer grows a spare, and uses `memory_`, without the lock.
std::unique_lock<std::mutex> SlotPool::lock_out_preparer() {
  std::unique_lock lock(mutex_);
  ++waiting_for_preparer_;
  changed_.wait(lock, [&] { return !preparing_; });
  --waiting_for_preparer_;
  if (should_prepare_) changed_.notify_all();
  return lock;
}

std::uint64_t SlotPool::used() const {
  std::uint64_t total = kept_.bytes();
  for (const Entry& entry : entries_) total += entry.size;
  return total;
}

void SlotPool::expect(std::uint64_t size) {
  const std::lock_guard lock(mutex_);
  expected_ = size;
  if (!std::exchange(should_prepare_, true)) changed_.notify_all();
}

std::uint64_t SlotPool::expected() {
  const std::lock_guard lock(mutex_);
  return expected_;
}

std::shared_ptr<void> SlotPool::pause_preparing() {
  {
    const std::lock_guard lock(mutex_);
    ++pauses_;
    was_paused_ = true;
  }
  return {nullptr, [this](void*) {
            const std::lock_guard lock(mutex_);
            --pauses_;
            changed_.notify_all();
          }};
}

void SlotPool::give_up_memory() {
  const auto lock = lock_out_preparer();
  ++pauses_;
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    const bool is_unneeded = !entry->shard || standing_of(*entry) == SlotStanding::expendable;
    if (entry == current_ || !is_unneeded || (entry->shard && !recycle(entry))) continue;
    memory_.remove(entry->slot, std::nullopt);
    entries_.erase(entry);
  }
}

SlotChoice SlotPool::choose(const Series& series, std::uint64_t size, Patience patience) {
  // A kept scratch holds versions of each series. Private staging is one queue for them all.
  const bool kept = store_.address().staging_is_kept;
  std::vector<SlotFacts> facts;
  for (const Entry& entry : entries_) {
    const bool counts = entry.shard && (!kept || entry.shard->series == series);
    // A bare slot is of no use to the next checkpoint, and not worth waiting for.
    facts.push_back(entry.bare ? SlotFacts{entry.size, SlotStanding::needed, false}
                               : SlotFacts{entry.size, standing_of(entry), counts});
  }
  SlotRequest request{size == 0 ? expected_ : size};
  request.depth = options_.depth;
  request.absorb_bursts = options_.staging_size.has_value();
  request.may_wait = patience.for_flush;
  request.may_ask_others = patience.for_others;
  request.room = memory_.room(used(), request.size);
  return choose_slot(facts, request);
}

Action SlotPool::foresee(const Series& series, std::uint64_t size, Patience patience) {
  const auto lock = lock_out_preparer();
  return choose(series, size, patience).action;
}

Action SlotPool::acquire(const Series& series, std::uint64_t size, Patience patience) {
  const auto lock = lock_out_preparer();
  if (keeps_all()) {
    memory_.inherit(kept_.inherit(store_, series, options_.rank_on_node, options_.ranks_on_node));
    const bool has_spare = std::any_of(entries_.begin(), entries_.end(),
                                       [](const Entry& entry) { return !entry.shard; });
    if (!has_spare) evict_kept_slots(size == 0 ? expected_ : size, /*in_need=*/!has_expendable());
  }
  // Each turn but the last lets go of a slot.
  while (true) {
    const SlotChoice choice = choose(series, size, patience);
    if (choice.action == Action::create || choice.action == Action::go_without) {
      memory_.warn_if_short(size);
    }
    if (choice.action == Action::create) {
      Result<OwnedSlot> slot = memory_.create();
      if (!slot.ok()) return Action::go_without;
      checkpoints_with_surplus_ = 0;
      current_ = entries_.insert(entries_.end(), {*std::move(slot)});
    } else if (choice.action == Action::reuse) {
      const auto entry = std::next(entries_.begin(), static_cast<std::ptrdiff_t>(choice.index));
      if (entry->shard && !recycle(entry)) continue;
      entries_.splice(entries_.end(), entries_, entry);
      current_ = entry;
      shed_surplus();
    }
    return choice.action;
  }
}

/// A rank that gets ahead of the others takes more slots. Unless the settings grant that memory,
/// it is handed back.
void SlotPool::shed_surplus() {
  if (options_.staging_size || entries_.size() <= options_.depth) return;
  const auto surplus = std::ranges::find_if(entries_, [&](const Entry& entry) {
    const bool is_expendable = standing_of(entry) == SlotStanding::expendable && !entry.bare;
    return &entry != &**current_ &&
           (!entry.shard || (is_expendable && !store_.address().staging_is_kept));
  });
  checkpoints_with_surplus_ = surplus == entries_.end() ? 0 : checkpoints_with_surplus_ + 1;
  if (checkpoints_with_surplus_ < most_checkpoints_with_surplus) return;
  checkpoints_with_surplus_ = 0;
  if (surplus->shard && !recycle(surplus)) return;
  memory_.remove(surplus->slot, std::nullopt);
  shed_ = std::move(surplus->slot.file);
  entries_.erase(surplus);
}

bool SlotPool::acquire_bare() {
  const auto lock = lock_out_preparer();
  Result<OwnedSlot> slot = memory_.create();
  if (!slot.ok()) return false;
  current_ = entries_.insert(entries_.end(), {.slot = *std::move(slot), .bare = true});
  return true;
}

bool SlotPool::keeps_all() const { return options_.keep == 0 && store_.address().staging_is_kept; }

bool SlotPool::has_expendable() const {
  return std::ranges::count(entries_, SlotStanding::expendable, &SlotPool::standing_of) > 0;
}

void SlotPool::warn_of_eviction() {
  if (!keeps_all() || options_.rank_on_node != 0 || std::exchange(warned_of_eviction_, true))
    return;
  warn(fmt::format("scratch {} is full, so older versions give way to newer ones",
                   store_.address().staging));
}

void SlotPool::evict_kept_slots(std::uint64_t wanted, bool in_need) {
  // Nothing gives way to a checkpoint that wouldn't fit even then.
  if (memory_.room(used() - kept_.bytes(), wanted) < wanted) return;
  while (memory_.room(used(), wanted) < wanted) {
    const std::optional<ShardId> oldest = kept_.take_oldest(in_need);
    if (!oldest) return;
    warn_of_eviction();
    memory_.remove({}, oldest);
  }
}

/// On failure the entry is gone.
bool SlotPool::recycle(Entries::iterator entry) {
  if (entry->complete == true) warn_of_eviction();
  if (entry->spilled) released_spills_.push_back(*entry->shard);
  if (entry->bare) memory_.remove(entry->slot, entry->shard);
  if (entry->bare || !memory_.recycle(entry->slot, *entry->shard)) {
    entries_.erase(entry);
    return false;
  }
  *entry = {std::move(entry->slot), std::nullopt, entry->size};
  return true;
}

std::shared_ptr<SlotFile> SlotPool::current() {
  const std::lock_guard lock(mutex_);
  return current_ ? (*current_)->slot.file : nullptr;
}

void SlotPool::make_room(std::uint64_t wanted) {
  evict_kept_slots(wanted, /*in_need=*/!has_expendable());
  for (const SlotStanding standing : {SlotStanding::spare, SlotStanding::expendable}) {
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto entry = next++;
      if (entry == current_ || standing_of(*entry) != standing) continue;
      if (memory_.room(used(), wanted) >= wanted) return;
      if (entry->shard && !recycle(entry)) continue;
      memory_.remove(entry->slot, std::nullopt);
      entries_.erase(entry);
    }
  }
}

Status SlotPool::extend(std::uint64_t size, bool over_budget) {
  const auto lock = lock_out_preparer();
  Entry& entry = **current_;
  if (size <= entry.size) return {};
  if (entry.bare && !over_budget) return Error{ErrorKind::no_space, "staging is full"};
  if (!over_budget) make_room(size - entry.size);
  const std::uint64_t most =
      over_budget ? size + direct_alignment : entry.size + memory_.room(used(), size - entry.size);
  if (most < size) memory_.warn_if_short(size);
  while (entry.size < size) {
    PERDURE_TRY(memory_.grow_a_step(*entry.slot.file, size, most));
    entry.size = entry.slot.file->size();
  }
  return {};
}

void SlotPool::note_spilled() {
  const std::lock_guard lock(mutex_);
  (*current_)->spilled = true;
}

Status SlotPool::publish(const ShardId& shard) {
  const auto lock = lock_out_preparer();
  Entry& entry = **current_;
  Status published = memory_.publish(entry.slot, shard);
  current_is_lost_ = !published.ok();
  if (current_is_lost_) return published;
  entry.shard = shard;
  entry.borrowers = 1;
  current_.reset();
  should_prepare_ = entries_.size() < options_.depth || store_.address().staging_is_kept;
  if (should_prepare_ || shed_) changed_.notify_all();
  return {};
}

void SlotPool::give_back() {
  const auto lock = lock_out_preparer();
  if (!current_) return;
  (*current_)->spilled = false;
  if ((*current_)->bare) {
    memory_.remove((*current_)->slot, std::nullopt);
    entries_.erase(*current_);
  }
  if (std::exchange(current_is_lost_, false)) {
    // What took this slot's name has most likely taken those of the other spares too.
    entries_.remove_if([&](const Entry& entry) {
      if (!entry.shard) memory_.remove(entry.slot, std::nullopt);
      return !entry.shard;
    });
  }
  current_.reset();
  changed_.notify_all();
}

std::shared_ptr<SlotFile> SlotPool::borrow(std::uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  for (Entry& entry : entries_) {
    if (!entry.shard || entry.shard->write.sequence != sequence) continue;
    ++entry.borrowers;
    return entry.slot.file;
  }
  return nullptr;
}

void SlotPool::unborrow(std::uint64_t sequence, bool on_lower_tier) {
  const auto lock = lock_out_preparer();
  for (Entry& entry : entries_) {
    if (!entry.shard || entry.shard->write.sequence != sequence) continue;
    --entry.borrowers;
    entry.on_lower_tier |= on_lower_tier;
  }
  trim();
}

void SlotPool::decide(const ShardId& shard, bool complete) {
  const auto lock = lock_out_preparer();
  for (Entry& entry : entries_) {
    if (!entry.shard || entry.shard->series != shard.series) continue;
    if (entry.shard->write == shard.write) entry.complete = complete;
    entry.superseded |= complete && entry.shard->write < shard.write;
  }
  trim();
}

void SlotPool::guard(std::uint64_t sequence, bool guarded) {
  const auto lock = lock_out_preparer();
  for (Entry& entry : entries_) {
    if (entry.shard && entry.shard->write.sequence == sequence) entry.guarded = guarded;
  }
  if (!guarded) trim();
}

void SlotPool::supersede_kept(const ShardId& shard) {
  if (!keeps_all()) return;
  const auto lock = lock_out_preparer();
  kept_.supersede(shard.series, shard.write);
}

void SlotPool::pass_over(const Series& series, const WriteId& write) {
  const auto lock = lock_out_preparer();
  bool has_successor = false;
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (!entry->shard || entry->shard->series != series) continue;
    entry->passed_over |= entry->shard->write == write;
    if (entry->shard->write < write) entry->superseded = has_successor;
    has_successor |= entry->complete == true && !entry->passed_over;
  }
  kept_.pass_over(series, write);
  trim();
}

void SlotPool::discard(const Series& series) {
  const auto lock = lock_out_preparer();
  for (Entry& entry : entries_) {
    if (entry.shard && entry.shard->series == series) entry.complete = false;
  }
  kept_.forget(series);
  trim();
}

bool SlotPool::is_bare(std::uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.bare && entry.shard && entry.shard->write.sequence == sequence;
  });
}

std::vector<ShardId> SlotPool::take_released_spills() {
  const std::lock_guard lock(mutex_);
  return std::exchange(released_spills_, {});
}

/// Applies retention: failed writes, replaced ones and those past `keep` become spares.
void SlotPool::trim() {
  if (store_.address().staging_is_kept && store_.flush_targets().empty()) {
    entries_.remove_if(
        [](const Entry& entry) { return entry.passed_over && entry.borrowers == 0; });
  }
  std::map<Series, std::set<std::uint64_t>> newer_versions;
  std::vector<Entries::iterator> unwanted;
  for (auto entry = entries_.end(); entry != entries_.begin();) {
    if (!(--entry)->shard) continue;
    std::set<std::uint64_t>& newer = newer_versions[entry->shard->series];
    const bool replaced = newer.contains(entry->shard->write.version);
    const bool surplus = options_.keep != 0 && newer.size() >= options_.keep;
    if (entry->complete == true && !entry->passed_over) newer.insert(entry->shard->write.version);
    const bool in_the_way =
        (entry->spilled || entry->bare) && standing_of(*entry) == SlotStanding::expendable;
    const bool is_old = (replaced || surplus) && (!entry->guarded || entry->on_lower_tier);
    if (entry->borrowers == 0 && (entry->complete == false || is_old || in_the_way)) {
      unwanted.push_back(entry);
    }
  }
  for (const auto entry : unwanted) {
    entry->complete = false;
    recycle(entry);
  }
  for (auto next = entries_.begin(); next != entries_.end() && entries_.size() > most_slots;) {
    const auto entry = next++;
    if (entry->complete != true || entry->borrowers > 0) continue;
    if (store_.address().staging_is_kept) {
      // A wait may still have to flush it.
      if (!store_.flush_targets().empty() && standing_of(*entry) == SlotStanding::needed) continue;
      if (keeps_all()) kept_.add(*entry->shard, entry->size);
      entries_.erase(entry);
    } else if (standing_of(*entry) == SlotStanding::expendable) {
      memory_.remove(entry->slot, entry->shard);
      entries_.erase(entry);
    }
  }
}

/// Two spares are made ready at the start, and after that one for as long as staging is filling.
SlotPool::Entries::iterator SlotPool::next_to_prepare() {
  const auto spares = static_cast<std::size_t>(std::count_if(
      entries_.begin(), entries_.end(), [](const Entry& entry) { return !entry.shard; }));
  const auto small = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
    return !entry.shard && entry.size < expected_;
  });
  if (small != entries_.end()) return small;
  const std::size_t wanted = spares == entries_.size() ? 2 : 1;
  if (spares >= wanted || entries_.size() >= options_.depth) return entries_.end();
  // The first slot is worth having at any size, but a second only if a checkpoint fits in it.
  if (spares == 0) evict_kept_slots(expected_, /*in_need=*/false);
  const std::uint64_t room = memory_.room(used(), expected_);
  if (room < expected_ && !keeps_all()) memory_.warn_if_short(used() + expected_);
  if (room == 0 || (room < expected_ && !entries_.empty())) return entries_.end();
  Result<OwnedSlot> slot = memory_.create();
  return slot.ok() ? entries_.insert(entries_.end(), {*std::move(slot)}) : entries_.end();
}

void SlotPool::prepare_until_stopped() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] {
      return stopping_ ||
             (!current_ && (shed_ || (should_prepare_ && waiting_for_preparer_ + pauses_ == 0)));
    });
    if (stopping_) return;
    if (std::shared_ptr<SlotFile> shed = std::exchange(shed_, nullptr)) {
      lock.unlock();
      shed.reset();  // Freeing its pages takes about as long as a checkpoint.
      lock.lock();
      continue;
    }
    if (std::exchange(was_paused_, false)) {
      changed_.wait_for(lock, gap_in_a_restore, [&] { return stopping_; });
      continue;
    }
    const Status prepared = without_exceptions([&]() -> Status {
      const auto entry = next_to_prepare();
      if (entry == entries_.end()) return Error{ErrorKind::not_found};
      const std::uint64_t goal = expected_;
      const std::uint64_t most = entry->size + memory_.room(used(), goal - entry->size);
      preparing_ = true;
      lock.unlock();
      Status grown = memory_.grow_a_step(*entry->slot.file, goal, most);
      lock.lock();
      entry->size = entry->slot.file->size();
      return grown;
    });
    if (!lock.owns_lock()) lock.lock();
    preparing_ = false;
    should_prepare_ = prepared.ok();
    changed_.notify_all();
  }
}

}  // namespace perdure
