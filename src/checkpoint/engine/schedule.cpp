#include "checkpoint/engine/schedule.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace perdure {
namespace {

using Lane = std::tuple<Attempt, std::uint32_t, Role>;

Lane lane_of(const FlushTask& task) {
  return {task.shard.write.attempt, task.shard.rank, task.target()};
}

/// The steps of one write that are to share a pack.
struct Gathering {
  std::map<std::uint32_t, std::size_t> ready;  ///< By rank.
  bool has_straggler = false;                  ///< One is submitted, and is behind other steps.
};

}  // namespace

void Schedule::note_submitted(const ShardId& shard) {
  std::uint64_t& from = to_come_[shard.write.attempt][shard.rank];
  from = std::max(from, shard.write.sequence + 1);
}

void Schedule::note_left(const Attempt& attempt, std::uint32_t rank, std::size_t of) {
  auto& ranks = to_come_[attempt];
  ranks[rank] = UINT64_MAX;
  // A daemon that a job script starts may outlive any number of attempts.
  const auto has_left = [](const auto& entry) { return entry.second == UINT64_MAX; };
  if (ranks.size() >= of && std::ranges::all_of(ranks, has_left)) to_come_.erase(attempt);
}

bool Schedule::may_yet_submit(const WriteId& write, std::uint32_t rank) const {
  const auto ranks = to_come_.find(write.attempt);
  if (ranks == to_come_.end()) return false;
  const auto from = ranks->second.find(rank);
  return from == ranks->second.end() || from->second <= write.sequence;
}

std::vector<std::size_t> Schedule::next(std::span<const QueuedStep> steps) const {
  std::set<Lane> taken;
  for (const QueuedStep& step : steps) {
    if (step.running) taken.insert(lane_of(*step.task));
  }
  std::vector<std::size_t> heads;
  // One daemon may serve several failure domains, which their first ranks tell apart.
  std::map<std::pair<WriteId, std::uint32_t>, Gathering> gatherings;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const FlushTask& task = *steps[index].task;
    const bool is_head = taken.insert(lane_of(task)).second;
    if (is_head) heads.push_back(index);
    if (steps[index].company.empty()) continue;
    Gathering& gathering = gatherings[{task.shard.write, steps[index].company.front()}];
    if (task.target() == Role::persistent && is_head) {
      gathering.ready[task.shard.rank] = index;
    } else if (task.target() != Role::persistent || !steps[index].running) {
      gathering.has_straggler = true;
    }
  }

  for (const std::size_t head : heads) {
    const QueuedStep& step = steps[head];
    if (step.company.empty() || step.task->target() != Role::persistent) return {head};
    const WriteId& write = step.task->shard.write;
    const Gathering& gathering = gatherings[{write, step.company.front()}];
    const auto is_awaited = [&](std::uint32_t rank) { return may_yet_submit(write, rank); };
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
