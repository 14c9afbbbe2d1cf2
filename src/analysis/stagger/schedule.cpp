#include "analysis/stagger/schedule.hpp"

#include <algorithm>
#include <deque>
#include <limits>
#include <map>

namespace perdure::stagger {

Schedule all_together(std::size_t jobs) {
  Schedule schedule;
  for (JobId job = 0; job < jobs; ++job) schedule.push_back({.job = job});
  return schedule;
}

std::vector<JobId> find_cycle(const Needs& needs) {
  std::vector<bool> is_stuck(needs.size(), true);
  const std::vector<double> seconds(needs.size());
  for (const Handover& start : rehearse(needs, all_together(needs.size()), 1, seconds)) {
    is_stuck[start.turn.job] = false;
  }
  // A stuck job needs another that is stuck, so following those comes round.
  auto job =
      static_cast<JobId>(std::find(is_stuck.begin(), is_stuck.end(), true) - is_stuck.begin());
  std::vector<JobId> path;
  while (job < needs.size() && std::ranges::count(path, job) == 0) {
    path.push_back(job);
    job = *std::ranges::find_if(needs[job], [&](JobId need) -> bool { return is_stuck[need]; });
  }
  path.erase(path.begin(), std::ranges::find(path, job));
  return path;
}

Dispatcher::Dispatcher(const Needs& needs, const Schedule& schedule, std::uint32_t slots)
    : needs_(needs), schedule_(schedule), free_slots_(slots), states_(needs.size()) {}

std::optional<Turn> Dispatcher::next() {
  if (free_slots_ == 0) return std::nullopt;
  const std::uint32_t open = open_group();
  const auto has_succeeded = [&](JobId job) { return states_[job] == State::succeeded; };
  for (const Turn& turn : schedule_) {
    if (states_[turn.job] != State::waiting || turn.group > open) continue;
    if (!std::ranges::all_of(needs_[turn.job], has_succeeded)) continue;
    states_[turn.job] = State::running;
    --free_slots_;
    return turn;
  }
  return std::nullopt;
}

std::vector<JobId> Dispatcher::finish(JobId job, bool has_succeeded) {
  ++free_slots_;
  states_[job] = has_succeeded ? State::succeeded : State::failed;
  if (has_succeeded) return {};
  std::vector<JobId> lost{job};
  for (std::size_t cause = 0; cause < lost.size(); ++cause) {
    for (JobId other = 0; other < needs_.size(); ++other) {
      if (states_[other] != State::waiting) continue;
      if (std::ranges::count(needs_[other], lost[cause]) == 0) continue;
      states_[other] = State::failed;
      lost.push_back(other);
    }
  }
  lost.erase(lost.begin());
  return lost;
}

std::uint32_t Dispatcher::open_group() const {
  std::uint32_t open = std::numeric_limits<std::uint32_t>::max();
  for (const Turn& turn : schedule_) {
    const State state = states_[turn.job];
    if (turn.group != no_group && (state == State::waiting || state == State::running)) {
      open = std::min(open, turn.group);
    }
  }
  return open;
}

std::vector<Handover> rehearse(const Needs& needs, const Schedule& schedule, std::uint32_t slots,
                               std::span<const double> seconds) {
  Dispatcher dispatcher(needs, schedule, slots);
  std::deque<std::optional<JobId>> free_slots(std::min<std::size_t>(slots, needs.size()));
  std::multimap<double, JobId> ends;
  std::vector<Handover> starts;
  for (double now = 0;;) {
    while (const std::optional<Turn> turn = dispatcher.next()) {
      starts.push_back({*turn, free_slots.front()});
      free_slots.pop_front();
      ends.emplace(now + turn->delay_seconds + seconds[turn->job], turn->job);
    }
    if (ends.empty()) return starts;
    const auto first = ends.extract(ends.begin());
    now = first.key();
    dispatcher.finish(first.mapped(), /*has_succeeded=*/true);
    free_slots.emplace_back(first.mapped());
  }
}

}  // namespace perdure::stagger
