#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "storage/format/names.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// One rank's share of what the ranks tell each other, or the bitwise AND of all shares. Each mask
/// covers the last 64 writes, with the newest in bit 0.
struct Tally {
  enum Field : std::uint8_t {
    // The AND of a number and that of its complement show whether all ranks had the same one.
    signature,
    signature_complement,
    taken,
    not_taken,
    on_scratch,
    on_persistent,
    idle,     ///< No flush is in progress.
    wanted,   ///< The persistent tier is to get it.
    skipped,  ///< It is not.
    has_parity,
    size,  ///< Of the rank's state, in bytes.
    size_complement,
    due,        ///< Not a mask but a vote, as are the next five.
    not_asked,  ///< For a checkpoint, by the supervisor.
    go_on,
    parity_due,
    old_have_parity,  ///< All that are too old for the masks, and may_get_parity.
    in_collective_call,
    on_first_named,  ///< And one more for each named tier after the first.
  };

  std::vector<std::uint64_t> fields = std::vector<std::uint64_t>(on_first_named);
  std::uint64_t writes = 0;  ///< How many this rank had announced. It isn't sent.

  bool is_in_step() const {
    return (fields[signature] | fields[signature_complement]) == UINT64_MAX;
  }
};

/// What one rank knows about one write of its attempt.
struct WriteEntry {
  // Known here.
  ShardId shard;
  Instant began;
  Instant submitted;
  std::uint64_t bytes = 0;
  std::uint64_t unflushed = 0;  ///< Of those, when it was handed over.
  bool taken = false;
  bool wanted = false;
  bool discarded = false;  ///< The application has deleted its local copies.
  int tasks = 0;
  bool wants_parity = false;
  bool is_protecting = false;        ///< This rank is doing its duty.
  bool has_parity = false;           ///< It has done it.
  std::set<std::uint64_t> builders;  ///< Later writes that may reuse its chunks.
  std::set<Role> reached;

  // Known from all ranks.
  std::optional<bool> complete;
  std::set<Role> complete_on;
  bool redundant = false;
  bool settled = false;  ///< No rank will touch its files again, unless asked to by a wait.
  bool given_up = false;
  bool abandoned = false;
  bool out_of_window = false;

  bool is_idle() const { return tasks == 0 && !is_protecting; }
  bool has_reached(Role role) const { return reached.contains(role); }
};

/// What follows from a tally. Each item is reported once, and the pointers last until the next.
struct News {
  struct Decision {
    const WriteEntry* write;
    bool out_of_step = false;  ///< The ranks named different series or versions.
    bool someone_took_it = false;
  };
  struct Completion {
    const WriteEntry* write;
    Role role;
  };

  std::optional<Decision> decided;
  /// Still on their way to the persistent tier when they grew too old for tallies to cover.
  std::vector<ShardId> overdue;
  std::vector<Completion> completed;
  std::vector<const WriteEntry*> redundant;
  std::vector<WriteEntry*> wanted_by_others;  ///< To be flushed to the persistent tier after all.
  std::vector<const WriteEntry*> abandoned;   ///< Never to be complete; their files can go.
  std::vector<const WriteEntry*> given_up;    ///< The same, even if others need their chunks.
};

/// The bookkeeping of an attempt's writes, with no I/O and no threads.
class Ledger {
 public:
  static constexpr std::uint64_t window = 64;

  /// `goals` are the tiers that a wait gets the newest versions to.
  explicit Ledger(std::set<Role> goals, std::size_t named_tiers = 0);
  const std::set<Role>& goals() const { return goals_; }
  /// A wait also gives the newest versions parity.
  void expect_parity() { expects_parity_ = true; }

  /// Starts the next write, giving it its sequence number.
  WriteEntry& add(ShardId shard, Instant now);
  /// Lets tallies cover the write added last, now that this rank has taken it or failed to.
  void announce() { announced_ = next_sequence_; }
  std::uint64_t announced() const { return announced_; }

  /// Null if it is so old that it has been forgotten.
  WriteEntry* find(std::uint64_t sequence);
  std::size_t tasks() const;
  /// The writes whose flush to that tier is still to end, oldest first.
  std::vector<const WriteEntry*> on_the_way_to(Role role) const;
  void discard(const Series& series);
  /// The writes that this rank took and that no later complete write has superseded.
  std::vector<WriteEntry*> latest();

  /// Whether a rank may yet begin a duty for a write, as far as this one knows.
  bool may_get_parity(std::uint64_t sequence) const;

  /// The earlier writes of its series that a write may build on, newest first: those being flushed,
  /// and the last to have reached each tier. They aren't abandoned unless it is.
  std::vector<WriteId> offer_bases(const ShardId& shard);
  /// Notes that this rank's shard is on a tier.
  void reach(WriteEntry& entry, Role role);

  /// With `of_checkpoint`, the one tally that decides the write announced last.
  Tally tally(bool of_checkpoint) const;
  News apply(const Tally& all, bool of_checkpoint);

 private:
  void forget_old(std::uint64_t writes, News& news);
  void find_old_redundant(const Tally& all, News& news);
  void find_abandoned(News& news);

  std::set<Role> goals_;
  bool expects_parity_ = false;
  std::map<Role, std::size_t> field_of_;  ///< For each tier below staging.
  std::map<Series, std::map<Role, WriteId>> last_reached_;
  std::map<std::uint64_t, WriteEntry> entries_;
  std::map<Series, std::uint64_t> newest_complete_;
  std::uint64_t next_sequence_ = 0;
  std::uint64_t announced_ = 0;
};

}  // namespace perdure
