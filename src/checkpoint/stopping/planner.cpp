#include "checkpoint/stopping/planner.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;
using PlanAction = SuspendPlan::Action;

/// For launchers to reach the other nodes, and for the kernel to take memory back.
constexpr Duration kill_latency = 1s;
constexpr double freeing_speed = 4.0 * gib;
/// Of a copy into staging and its hash, and of a tier that hasn't been measured.
constexpr double copying_speed = 2.0 * gib;
constexpr double guessed_tier_speed = 100.0 * mib;
/// For the order to arrive, and for a pack to be synced.
constexpr Duration saving_latency = 100ms;

Duration of_seconds(double seconds) {
  return std::chrono::duration_cast<Duration>(
      std::chrono::duration<double>(std::clamp(seconds, 0.0, 1e8)));
}

Duration time_at(double speed, std::uint64_t bytes) {
  return of_seconds(static_cast<double>(bytes) / speed);
}

/// With `hopeful`, a tier that hasn't been measured takes no time.
Duration time_to_write(const JobPace& pace, std::optional<std::size_t> last, std::uint64_t bytes,
                       bool hopeful) {
  Duration total{0};
  for (std::size_t index = 0; last && index <= *last; ++index) {
    const auto speed = static_cast<double>(pace.tiers[index].speed);
    if (speed > 0 || !hopeful) total += time_at(speed > 0 ? speed : guessed_tier_speed, bytes);
  }
  return total;
}

struct SaveEstimate {
  std::uint64_t bytes = 0;
  Duration to_stop{0};
  Duration to_save{0};
  Duration least{0};  ///< Of both, if all goes well.
};

/// How many steps end before a checkpoint that is asked for now begins.
int steps_to_stop(const JobPace& pace) { return pace.is_group || !pace.stops_itself ? 2 : 1; }

SaveEstimate estimate_save(const JobPace& pace, std::optional<std::size_t> tier, WallTime now) {
  const Duration since_checkpoint = std::max(now - pace.last_checkpoint.value_or(now), 0ns);
  SaveEstimate estimate{.bytes = pace.bytes};
  // With a version to build on and no measure of what changes, that may be next to nothing.
  std::uint64_t least_bytes = pace.last_checkpoint ? 0 : pace.bytes;
  if (pace.changed_bytes && pace.checkpoint_gap > 0s) {
    const auto changed = static_cast<double>(*pace.changed_bytes);
    const double gaps = to_seconds(since_checkpoint) / to_seconds(pace.checkpoint_gap);
    // The same bytes may change in every step, or other ones each time.
    const bool saturates = *pace.changed_bytes > pace.bytes / 2;
    least_bytes = static_cast<std::uint64_t>(changed * (saturates ? 1 : std::min(gaps, 1.0)));
    estimate.bytes = static_cast<std::uint64_t>(
        std::min(changed * std::max(gaps, 1.0), static_cast<double>(pace.bytes)));
  }
  const std::uint64_t queued = pace.is_flushing ? pace.changed_bytes.value_or(pace.bytes) : 0;
  estimate.to_save = saving_latency + time_at(copying_speed, pace.bytes) +
                     time_to_write(pace, tier, estimate.bytes + queued, pace.is_calibrating);

  Duration least_to_stop = std::max(pace.checkpoint_gap - since_checkpoint, 0ns) / 2;
  estimate.to_stop = pace.checkpoint_gap;
  if (pace.stops_itself || pace.follows_due) {
    const Duration in_step = std::clamp(now - pace.last_step, 0ns, pace.shortest_step);
    estimate.to_stop = steps_to_stop(pace) * pace.longest_step;
    least_to_stop = steps_to_stop(pace) * pace.shortest_step - in_step;
  }
  const double doubt =
      static_cast<double>(pace.doubtful_bytes) / static_cast<double>(pace.bytes + 1);
  least_bytes -=
      static_cast<std::uint64_t>(static_cast<double>(least_bytes) * std::min(doubt, 1.0));
  // Sizes and speeds may each be off, and trying in vain costs less than giving up by mistake.
  estimate.least = least_to_stop + time_to_write(pace, tier, least_bytes, /*hopeful=*/true) / 2;
  return estimate;
}

/// The job would otherwise sit through a flush that it could compute in.
bool pre_copy_pays(const JobPace& pace, const SaveEstimate& estimate) {
  return pace.follows_due && pace.changed_bytes && *pace.changed_bytes <= pace.bytes / 2 &&
         estimate.to_save - saving_latency - time_at(copying_speed, pace.bytes) >=
             std::max<Duration>(2 * estimate.to_stop, saving_latency);
}

Duration time_to_kill(std::uint64_t memory) {
  return kill_latency + time_at(freeing_speed, memory);
}

}  // namespace

JobPace combined(JobPace one, const JobPace& other) {
  if (other.bytes > one.bytes) one.tiers = other.tiers;
  if (other.longest_step > one.longest_step) {
    one.longest_step = other.longest_step;
    one.shortest_step = other.shortest_step;
    one.last_step = other.last_step;
  }
  if (other.checkpoint_gap > one.checkpoint_gap || !one.last_checkpoint) {
    one.checkpoint_gap = other.checkpoint_gap;
    one.last_checkpoint = other.last_checkpoint;
  }
  one.changed_bytes = one.changed_bytes && other.changed_bytes
                          ? std::optional(*one.changed_bytes + *other.changed_bytes)
                          : std::nullopt;
  // A program may ask through one session, and then save several.
  one.stops_itself |= other.stops_itself;
  one.follows_due |= other.follows_due;
  one.is_calibrating |= other.is_calibrating;
  one.doubtful_bytes += other.doubtful_bytes;
  one.is_group |= other.is_group;
  one.spans_nodes |= other.spans_nodes;
  one.is_flushing |= other.is_flushing;
  one.bytes += other.bytes;
  one.memory = std::max(one.memory, other.memory);
  return one;
}

std::optional<std::size_t> choose_tier(std::span<const TierPace> tiers, bool keeps_nodes) {
  std::optional<std::size_t> nearest;
  for (std::size_t index = 0; index < tiers.size(); ++index) {
    const TierPace& tier = tiers[index];
    if (!tier.in_memory && (tier.shared || keeps_nodes)) return index;
    if (!nearest || !tier.in_memory || tiers[*nearest].in_memory) nearest = index;
  }
  return nearest;
}

SuspendPlan plan_suspend(const std::optional<JobPace>& pace, std::uint64_t memory,
                         const Demand& demand, WallTime now) {
  SuspendPlan plan{.kill_time = time_to_kill(std::max(memory, pace ? pace->memory : 0))};
  // Of a short deadline, saving still gets half of what freeing the memory leaves.
  const Duration left = std::max(demand.time - (plan.kill_time - kill_latency), 0ns);
  plan.kill_after = left - std::min(kill_latency, left / 2);
  if (!pace) return plan;

  const std::optional<std::size_t> tier = choose_tier(pace->tiers, demand.keeps_nodes);
  const SaveEstimate estimate = estimate_save(*pace, tier, now);
  if (tier) plan.tier = pace->tiers[*tier];
  plan.bytes = estimate.bytes;
  plan.expected = estimate.to_stop + estimate.to_save;
  if (estimate.least >= plan.kill_after) {
    plan.action = PlanAction::give_up;
  } else if (!pace->stops_itself) {
    plan.action = PlanAction::await_checkpoint;
  } else if (!demand.is_urgent && pre_copy_pays(*pace, estimate) &&
             5 * plan.expected <= plan.kill_after) {
    // That leaves twice the time for the last save, even behind a flush that is late.
    plan.action = PlanAction::pre_copy;
    plan.stop_within = std::min(2 * plan.expected, plan.kill_after - 4 * plan.expected);
  } else {
    plan.action = PlanAction::save_now;
  }
  return plan;
}

Duration time_to_suspend(const JobPace& pace, std::uint64_t memory, bool keeps_nodes,
                         WallTime now) {
  const SaveEstimate estimate = estimate_save(pace, choose_tier(pace.tiers, keeps_nodes), now);
  return estimate.to_stop + estimate.to_save + time_to_kill(std::max(memory, pace.memory));
}

bool Allocation::is_ending(Duration needed, WallTime now) const {
  const Duration margin = std::min(needed, length / 4) + std::min<Duration>(30s, length / 10);
  return now + needed + margin >= end;
}

std::optional<Allocation> find_allocation(std::optional<Duration> time_limit, WallTime now) {
  if (!time_limit) {
    const char* const text = std::getenv("SLURM_JOB_END_TIME");
    const auto end = whole_number<std::uint32_t>(text == nullptr ? "" : text);
    time_limit = end ? WallTime(std::chrono::seconds(*end)) - now : 0s;
  }
  if (*time_limit <= 0s) return std::nullopt;
  return Allocation{now + *time_limit, *time_limit};
}

}  // namespace perdure
