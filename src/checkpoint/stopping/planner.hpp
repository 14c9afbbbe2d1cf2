#pragma once

// How to get a job off its resources in time. Pure functions of what has been measured.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/clock.hpp"

namespace perdure {

/// A tier that whole versions are flushed to.
struct TierPace {
  std::string name;
  bool in_memory = false;
  bool shared = false;
  std::uint64_t speed = 0;  ///< Bytes a second from one node; 0 if it hasn't been measured.

  static void fields(auto& self, auto&& field) {
    field("name", self.name);
    field("in_memory", self.in_memory);
    field("shared", self.shared);
    field("speed", self.speed);
  }
};

/// What a running job has measured of itself. Sizes are those of one node.
struct JobPace {
  bool stops_itself = false;  ///< It calls should_stop.
  bool follows_due = false;
  bool is_group = false;  ///< Its ranks agree a call late.
  bool spans_nodes = false;
  Duration shortest_step{0};  ///< Of late, between such calls.
  Duration longest_step{0};
  WallTime last_step;
  Duration checkpoint_gap{0};               ///< Between the last two; 0 until there are two.
  std::optional<WallTime> last_checkpoint;  ///< Or restore.
  std::uint64_t bytes = 0;
  std::uint64_t doubtful_bytes = 0;            ///< Of those, for ranks whose size is only bounded.
  std::optional<std::uint64_t> changed_bytes;  ///< Over `checkpoint_gap`.
  bool is_flushing = false;
  bool is_calibrating = false;  ///< The tiers' speeds will soon be known.
  std::uint64_t memory = 0;
  std::vector<TierPace> tiers;  ///< In the order in which a version passes through them.

  static void fields(auto& self, auto&& field) {
    field("stops_itself", self.stops_itself);
    field("follows_due", self.follows_due);
    field("is_group", self.is_group);
    field("spans_nodes", self.spans_nodes);
    field("shortest_step", self.shortest_step);
    field("longest_step", self.longest_step);
    field("last_step", self.last_step);
    field("checkpoint_gap", self.checkpoint_gap);
    field("last_checkpoint", self.last_checkpoint);
    field("bytes", self.bytes);
    field("doubtful_bytes", self.doubtful_bytes);
    field("is_calibrating", self.is_calibrating);
    field("changed_bytes", self.changed_bytes);
    field("is_flushing", self.is_flushing);
    field("memory", self.memory);
    field("tiers", self.tiers);
  }
};

/// The pace of several programs that must all be saved, side by side on the same tiers.
JobPace combined(JobPace one, const JobPace& other);

struct Demand {
  Duration time{0};          ///< From now until the deadline.
  bool keeps_nodes = false;  ///< The allocation goes on, so a node's own disk will do.
  bool is_urgent = false;    ///< Sooner is better, even well within the deadline.
};

struct SuspendPlan {
  enum class Action : std::uint8_t {
    save_now,
    pre_copy,          ///< Checkpoint, compute while that is flushed, and save what has changed.
    await_checkpoint,  ///< The program doesn't ask, so it is killed after its next checkpoint.
    give_up,           ///< Kill it, and fall back to its last version.
    terminate,         ///< It has no store open, so it only gets SIGTERM.
  };

  Action action = Action::terminate;
  std::optional<TierPace> tier;
  std::uint64_t bytes = 0;  ///< That are likely to be written, by one node.
  Duration expected{0};     ///< Until they have been.
  Duration stop_within{0};  ///< For `pre_copy`, however far the flush has got.
  Duration kill_after{0};
  Duration kill_time{0};  ///< A deadline shorter than this may not hold.

  static void fields(auto& self, auto&& field) {
    field("action", self.action);
    field("tier", self.tier);
    field("bytes", self.bytes);
    field("expected", self.expected);
    field("stop_within", self.stop_within);
    field("kill_after", self.kill_after);
    field("kill_time", self.kill_time);
  }
};

/// The fastest that frees the memory and outlives the allocation, or else the nearest to that.
std::optional<std::size_t> choose_tier(std::span<const TierPace> tiers, bool keeps_nodes);

/// `pace` is unset for a program with no store open. `memory` is what its supervisor sees it use.
SuspendPlan plan_suspend(const std::optional<JobPace>& pace, std::uint64_t memory,
                         const Demand& demand, WallTime now);

/// About the shortest deadline that would lose nothing.
Duration time_to_suspend(const JobPace& pace, std::uint64_t memory, bool keeps_nodes, WallTime now);

/// The time for which a job has its nodes.
struct Allocation {
  WallTime end;
  Duration length{0};

  /// Whether a suspend that takes `needed` should begin.
  bool is_ending(Duration needed, WallTime now) const;
};

/// From the `time_limit` setting, or else from Slurm's variable.
std::optional<Allocation> find_allocation(std::optional<Duration> time_limit, WallTime now);

}  // namespace perdure
