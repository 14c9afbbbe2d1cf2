#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/clock.hpp"
#include "storage/format/names.hpp"

namespace perdure {

/// Which writes of an attempt with redundancy get parity, and which the nodes must keep so that a
/// version always survives their loss. No I/O and no threads.
class Safety {
 public:
  Safety(const Attempt& attempt, Duration ec_interval, Instant now)
      : attempt_(attempt), interval_(ec_interval), round_began_(now), last_checkpoint_(now) {}

  // Time passes in rounds, in each of which a series gets parity once. The ranks vote on when a
  // round ends, so all give the same answer for a write.

  bool has_rounds() const { return interval_ > Duration::zero(); }
  /// This rank's vote: whether the interval will have passed by the next checkpoint.
  bool is_round_over(Instant now, bool after_checkpoint);
  void begin_round(Instant now);
  bool wants_parity(const Series& series) const;
  /// Every rank took a write that wanted it.
  void note_chosen(const Series& series);

  /// A write is guarded from when its parity is begun until that has failed for good, or it is the
  /// newest redundant one no longer, or a durable one has caught up with it.
  void begin(const ShardId& shard);
  void note_redundant(const ShardId& shard);
  void note_durable(const ShardId& shard);
  /// No rank is working on it any more.
  void note_settled(const ShardId& shard);
  /// The writes that have begun and not settled.
  std::vector<ShardId> unsettled() const;
  /// The writes whose guard has ended since the last call.
  std::vector<ShardId> take_released() { return std::exchange(released_, {}); }

  /// Earlier attempts' writes are all guarded until this one has made a safe one, and later ones'
  /// always.
  bool is_guarded(const Series& series, const WriteId& write) const;

 private:
  struct Shelf {
    std::set<WriteId> guarded;
    std::optional<WriteId> redundant;
    std::optional<WriteId> durable;
    std::optional<std::uint64_t> chosen_in_round;
  };

  void review(const Series& series);

  Attempt attempt_;
  Duration interval_;
  std::uint64_t round_ = 0;
  Instant round_began_;
  Instant last_checkpoint_;
  std::map<Series, Shelf> shelves_;
  std::map<WriteId, Series> unsettled_;
  std::vector<ShardId> released_;
};

}  // namespace perdure
