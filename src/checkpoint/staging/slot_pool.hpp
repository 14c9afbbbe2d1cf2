#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "checkpoint/staging/kept_slots.hpp"
#include "checkpoint/staging/slot_policy.hpp"
#include "checkpoint/staging/staging_memory.hpp"

namespace perdure {

/// One rank's slots. It keeps them mapped from one checkpoint to the next, and a thread faults new
/// ones in ahead of need. Thread-safe; at most one slot is being written at a time.
class SlotPool {
 public:
  SlotPool(const Store& store, const StagingOptions& options);
  /// Deletes spares, and slots in a private folder that nothing needs. The others stay as files.
  ~SlotPool();
  SlotPool(const SlotPool&) = delete;
  SlotPool& operator=(const SlotPool&) = delete;

  /// The size of the slots to prepare.
  void expect(std::uint64_t size);
  std::uint64_t expected();

  /// While the result lives, and for a moment after, preparing leaves the cores and the memory bus
  /// to a restore. The pool must outlive it.
  std::shared_ptr<void> pause_preparing();

  /// Deletes the slots that nothing needs, and prepares no more.
  void give_up_memory();

  struct Patience {
    bool for_flush = true;
    bool for_others = false;
  };
  /// What acquire would do.
  SlotChoice::Action foresee(const Series& series, std::uint64_t size, Patience patience);
  /// Takes a slot to write, unless the answer is to wait or to go without. `size` 0: as expected.
  SlotChoice::Action acquire(const Series& series, std::uint64_t size, Patience patience);

  /// Takes a slot that has room for a manifest and no more, whatever the budget. False if it can't.
  bool acquire_bare();

  // For the slot being written.

  /// Null if there is none.
  std::shared_ptr<SlotFile> current();
  /// Grows it to `size`, or as far as it can and says why. `over_budget` is for a manifest.
  Status extend(std::uint64_t size, bool over_budget);
  /// Says that its shard has chunks on other tiers. Those won't stay there once it has been
  /// flushed, so neither does the slot.
  void note_spilled();
  /// Makes it visible as that shard, and busy. After a failure it is still the current slot.
  Status publish(const ShardId& shard);
  /// Gives it back unpublished. One that couldn't be published is deleted.
  void give_back();

  // News about published slots, by the sequence number of their write.

  /// Makes the slot busy once more and returns it, or null if it has been reused.
  std::shared_ptr<SlotFile> borrow(std::uint64_t sequence);
  /// Ends one borrow, or the one that publish began.
  void unborrow(std::uint64_t sequence, bool on_lower_tier);
  /// Whether every rank took that write, which this rank may hold no slot for.
  void decide(const ShardId& shard, bool complete);
  /// A guarded slot isn't superseded, since its write may be the one to survive a lost node.
  void guard(std::uint64_t sequence, bool guarded);
  /// A write is as safe as any before it, so those in a scratch that keeps all may give way.
  void supersede_kept(const ShardId& shard);
  /// Restarts no longer take that write, so it supersedes nothing. If staging is the lowest tier,
  /// its slot is left there for good.
  void pass_over(const Series& series, const WriteId& write);
  /// Gives up a series' slots, which must not be busy.
  void discard(const Series& series);
  bool is_bare(std::uint64_t sequence);
  /// The shards with spilled chunks whose slots have been let go since the last call.
  std::vector<ShardId> take_released_spills();

 private:
  struct Entry {
    OwnedSlot slot;
    std::optional<ShardId> shard;  ///< Unset for a spare.
    std::uint64_t size = 0;        ///< Of the file, which may be growing outside the lock.
    int borrowers = 0;
    bool on_lower_tier = false;
    bool superseded = false;
    bool guarded = false;
    std::optional<bool> complete;
    bool bare = false;
    bool spilled = false;
    bool passed_over = false;
  };
  using Entries = std::list<Entry>;

  static SlotStanding standing_of(const Entry& entry);
  std::unique_lock<std::mutex> lock_out_preparer();
  std::uint64_t used() const;
  SlotChoice choose(const Series& series, std::uint64_t size, Patience patience);
  bool recycle(Entries::iterator entry);
  void shed_surplus();
  bool keeps_all() const;
  bool has_expendable() const;
  void warn_of_eviction();
  void evict_kept_slots(std::uint64_t wanted, bool in_need);
  void make_room(std::uint64_t wanted);
  void trim();
  Entries::iterator next_to_prepare();
  void prepare_until_stopped();

  const Store& store_;
  const StagingOptions options_;
  std::mutex mutex_;
  std::condition_variable changed_;
  StagingMemory memory_;
  KeptSlots kept_;
  Entries entries_;  ///< Published ones are in the order written.
  std::optional<Entries::iterator> current_;
  std::vector<ShardId> released_spills_;
  std::size_t checkpoints_with_surplus_ = 0;  ///< In a row.
  std::shared_ptr<SlotFile> shed_;            ///< Deleted, and for the preparer to unmap.
  bool current_is_lost_ = false;
  std::uint64_t expected_ = 0;
  bool should_prepare_ = false;
  bool preparing_ = false;
  int waiting_for_preparer_ = 0;
  int pauses_ = 0;
  bool was_paused_ = false;
  bool warned_of_eviction_ = false;
  bool stopping_ = false;
  std::jthread preparer_;
};

}  // namespace perdure
