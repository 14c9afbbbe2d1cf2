#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "checkpoint/stopping/mailbox.hpp"

namespace perdure {

/// Rank 0's link to the job's supervisor and its time limit. It keeps the job's pace, and knows
/// when to stop. A thread does all the I/O, so the other methods return at once. Thread-safe.
class Liaison {
 public:
  struct Setup {
    std::shared_ptr<const Store> store;
    std::string mailbox;  ///< Empty without a supervisor.
    std::optional<Allocation> allocation;
  };

  /// The thread keeps it alive until `close`, or for as long as a file system holds it up.
  static std::shared_ptr<Liaison> start(Setup setup);

  enum class Call : std::uint8_t { due, should_stop };
  void note_step(Call call);
  /// This rank's, and bounds on each other's.
  void note_size(std::uint64_t own, std::uint64_t least_other, std::uint64_t most_other);
  void note_taken(const ShardId& shard, std::uint64_t bytes);
  void note_restored(const Series& series, const WriteId& write);
  /// Every rank's shard is on that tier.
  void note_complete(const ShardId& shard, Role role);
  void note_flushing(bool is_flushing);
  void note_stopped();

  bool wants_checkpoint();
  bool wants_stop();
  std::optional<Order> order();

  // These wait a moment for the supervisor to have the news.

  void report_suspend(const Status& outcome, bool is_waiting);
  void close(bool is_drained);

 private:
  struct Written {
    ShardId shard;
    Milestone milestone;
    bool is_whole = false;
    Duration gap{0};  ///< Since the checkpoint or restore before it; 0 if there was none.
  };

  explicit Liaison(Setup setup);
  void run();
  void look();
  void measure_tiers();
  void measure_changes(const Written& written);
  bool is_whole(const ShardId& shard) const;
  void set_size(std::uint64_t own, std::uint64_t least_other, std::uint64_t most_other);
  void await_answers(std::unique_lock<std::mutex>& lock);
  bool is_answered() const;
  void note_posted(const Status& posted);
  void publish_and_wait(std::unique_lock<std::mutex>& lock);

  const Setup setup_;
  const Store& store_;
  const std::uint32_t ranks_on_node_;
  const std::uint64_t id_;
  const WallTime opened_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Report report_;
  std::uint64_t news_ = 1;  ///< Counts the changes to `report_` that shouldn't wait.
  std::uint64_t news_published_ = 0;
  std::optional<Instant> last_step_;
  std::deque<Written> written_;  ///< The last few.
  std::optional<Written> to_measure_;
  std::optional<Order> order_;
  Instant ordered_;
  std::map<Series, Written> answers_;  ///< The first checkpoints after the order.
  bool wants_stop_ = false;

  // The thread's own.
  Instant started_;
  bool has_posted_ = false;
  bool has_calibrated_ = false;
  bool has_warned_ = false;
};

/// The flush targets, with what is known of their speed.
std::vector<TierPace> tier_paces(const Store& store);
/// The tier that a suspend saves to, which is staging if there is no other.
Role suspend_target(const Store& store, bool keeps_nodes);

}  // namespace perdure
