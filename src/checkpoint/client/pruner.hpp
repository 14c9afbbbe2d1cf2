#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "checkpoint/client/membership.hpp"
#include "storage/store/event_log.hpp"

namespace perdure {

/// Commits an attempt's writes and applies retention after them, on the tiers that this rank looks
/// after. It remembers what it had to spare. For one thread at a time, the housekeeper's.
class Pruner {
 public:
  using Shelf = std::pair<Role, Series>;
  /// The first two are Housekeeper's.
  struct Callbacks {
    std::function<bool(const WriteId&)> is_unsettled;
    std::function<bool(const Series&, const WriteId&)> is_guarded;
    std::function<void()> on_progress;
  };

  Pruner(const Membership& member, EventLog& events, Callbacks callbacks);

  /// Every rank's shard of those writes, of which there is at least one, has reached the tier.
  Status commit(const Shelf& shelf, std::vector<WriteId> writes, std::uint64_t shard_bytes);

  // As Housekeeper's finish_pruning, and its methods of the same names.
  Status finish();
  Status release_guarded(const Series& series);
  Status look_for(const Series& series, const WriteId& write);
  Status bypassed(const Shelf& shelf, const WriteId& write);
  Status make_room(const Shelf& shelf);

 private:
  /// A tier that keeps every version needn't be listed after each, which would cost ever more.
  struct LastPrune {
    std::uint64_t highest_version = 0;  ///< A write above it replaces none.
    std::size_t commits_to_skip = 0;
  };

  Status commit_and_prune_shelf(const Shelf& shelf, const std::vector<WriteId>& writes);
  Status prune_shelf(const Shelf& shelf, const WriteId& anchor);
  bool is_unsettled(const Shelf& shelf, const WriteId& write, const WriteId& anchor);
  Status prune_prints(const Shelf& shelf, const WriteId& anchor,
                      const std::vector<WriteId>& removed);
  void warn_if_filling(Role role, std::uint64_t version_bytes);
  void warn_once(const std::string& message);

  const Membership& member_;
  const Store& store_;
  EventLog& events_;
  Callbacks callbacks_;
  bool warned_of_filling_ = false;
  int outrun_prunes_ = 0;  ///< In a row.
  std::string last_warning_;
  std::map<Shelf, LastPrune> last_prunes_;
  std::map<Shelf, WriteId> held_back_;   ///< The anchors of prunes that spared a guarded write.
  std::map<Shelf, WriteId> unfinished_;  ///< Likewise, for finish.
  std::set<Shelf> reviewed_;             ///< Those whose last prune was ours, and ran to its end.
  std::map<Series, std::deque<WriteId>> overdue_;
};

}  // namespace perdure
