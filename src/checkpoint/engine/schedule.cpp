#include "checkpoint/engine/schedule.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace perdure {
namespace {

using Lane = std::tuple<Attempt, std::uint32_t, Role, bool>;

Lane lane_of(const FlushTask& task) {
  return {task.shard.write.attempt, task.shard.rank, task.target(), task.takes_prints};
}

/// The steps of one write that are to share a pack.
struct Gathering {
  std::map<std::uint32_t, std::size_t> ready;  ///< By rank.
  bool has_straggler = false;                  ///< One is submitted, and is behind other steps.
};

}  // namespace

void Schedule::note_submitted(const ShardId& shard, bool takes_prints) {
  ToCome& to_come = to_come_[shard.write.attempt][shard.rank];
  std::uint64_t& from = takes_prints ? to_come.prints : to_come.shards;
  from = std::max(from, shard.write.sequence + 1);
}

void Schedule::note_left(const Attempt& attempt, std::uint32_t rank, std::size_t of) {
  auto& ranks = to_come_[attempt];
  ranks[rank] = {UINT64_MAX, UINT64_MAX};
  // A daemon that a job script starts may outlive any number of attempts.
  const auto has_left = [](const auto& entry) { return entry.second.shards == UINT64_MAX; };
  if (ranks.size() >= of && std::ranges::all_of(ranks, has_left)) to_come_.erase(attempt);
}

bool Schedule::may_yet_submit(const FlushTask& like, std::uint32_t rank) const {
  const WriteId& write = like.shard.write;
  const auto ranks = to_come_.find(write.attempt);
  if (ranks == to_come_.end()) return false;
  const auto from = ranks->second.find(rank);
  return from == ranks->second.end() ||
         (like.takes_prints ? from->second.prints : from->second.shards) <= write.sequence;
}

std::vector<std::size_t> Schedule::next(std::span<const QueuedStep> steps) const {
  std::set<Lane> taken;
  for (const QueuedStep& step : steps) {
    if (step.running) taken.insert(lane_of(*step.task));
  }
  std::vector<std::size_t> heads;
  // One daemon may serve several failure domains, which their first ranks tell apart.
  std::map<std::tuple<WriteId, std::uint32_t, bool>, Gathering> gatherings;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const FlushTask& task = *steps[index].task;
    const bool is_head = taken.insert(lane_of(task)).second;
    if (is_head) heads.push_back(index);
    if (steps[index].company.empty()) continue;
    Gathering& gathering =
        gatherings[{task.shard.write, steps[index].company.front(), task.takes_prints}];
    if (task.target() == Role::persistent && is_head) {
      gathering.ready[task.shard.rank] = index;
    } else if (task.target() != Role::persistent || !steps[index].running) {
      gathering.has_straggler = true;
    }
  }

  std::stable_partition(heads.begin(), heads.end(),
                        [&](std::size_t head) { return !steps[head].task->takes_prints; });
  for (const std::size_t head : heads) {
    const QueuedStep& step = steps[head];
    if (step.company.empty() || step.task->target() != Role::persistent) return {head};
    const FlushTask& task = *step.task;
    const Gathering& gathering =
        gatherings[{task.shard.write, step.company.front(), task.takes_prints}];
    const auto is_awaited = [&](std::uint32_t rank) { return may_yet_submit(task, rank); };
    if (gathering.has_straggler ||
        (!step.is_impatient && std::ranges::any_of(step.company, is_awaited))) {
      continue;
    }
    std::vector<std::size_t> chosen;
    for (const auto& [rank, index] : gathering.ready) chosen.push_back(index);
    return chosen;
  }
  return {};
}

}  // namespace perdure
