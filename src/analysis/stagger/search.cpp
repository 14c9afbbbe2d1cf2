#include "analysis/stagger/search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <random>

#include "analysis/stagger/drafts.hpp"

namespace perdure::stagger {
namespace {

constexpr std::size_t trials_per_job = 150;
constexpr std::size_t most_steps = 60'000'000;  ///< Of all trials together: a second or two.
constexpr double bearable_loss = 0.05;

// What counts against a schedule beside its length, as shares of that, so that the plainer of two
// wins. A delay rests on exact times, and so has more to prove than a group.
constexpr double cost_of_delaying_all = 0.3;
constexpr double cost_of_a_group_each = 0.01;
constexpr double cost_of_a_busy_device = 0.01;

/// Unlike the standard distributions, it gives the same numbers with every library.
class Dice {
 public:
  std::uint32_t below(std::size_t limit) { return static_cast<std::uint32_t>(engine_() % limit); }
  bool toss() { return below(2) == 0; }
  double fraction() { return below(1000) / 1000.0; }

 private:
  std::mt19937 engine_;
};

/// Numbers the groups from 1, and returns how many there are.
std::uint32_t renumber(Schedule& schedule) {
  std::map<std::uint32_t, std::uint32_t> numbers;
  for (const Turn& turn : schedule) {
    if (turn.group != no_group) numbers[turn.group];
  }
  std::uint32_t count = 0;
  for (auto& entry : numbers) entry.second = ++count;
  for (Turn& turn : schedule) turn.group = count <= 1 ? 1 : numbers[turn.group];
  return std::max(count, 1U);
}

struct Candidate {
  Schedule schedule;
  std::uint32_t groups = 1;
  Prediction prediction;
  double cost = 0;
};

Candidate appraise(const Workload& workload, const Machine& machine, Schedule schedule) {
  const std::uint32_t groups = renumber(schedule);
  Prediction prediction = simulate(workload, machine, schedule);
  double extras = cost_of_a_group_each * groups;
  for (const Turn& turn : schedule) extras += turn.delay_seconds > 0 ? cost_of_delaying_all : 0;
  const double cost = prediction.seconds * (1 + extras / static_cast<double>(schedule.size())) +
                      cost_of_a_busy_device * prediction.device_bytes / machine.bytes_per_second;
  return {std::move(schedule), groups, std::move(prediction), cost};
}

/// Makes one change to a schedule, at random.
class Variation {
 public:
  Variation(const Candidate& from, const std::vector<JobId>& family, Dice& dice)
      : from_(from),
        family_(family),
        dice_(dice),
        schedule_(from.schedule),
        one_(dice.below(schedule_.size())),
        other_(dice.below(schedule_.size())),
        takes_family_(dice.toss()) {}

  Schedule make() && {
    constexpr std::array changes{&Variation::regroup,   &Variation::delay,
                                 &Variation::reorder,   &Variation::swap_jobs,
                                 &Variation::join_next, &Variation::swap_groups};
    (this->*changes[dice_.below(changes.size())])();
    return std::move(schedule_);
  }

 private:
  /// The chosen job, and perhaps those of its family in its group.
  bool is_chosen(const Turn& turn) const {
    const Turn& chosen = from_.schedule[one_];
    if (!takes_family_) return turn.job == chosen.job;
    return turn.group == chosen.group && family_[turn.job] == family_[chosen.job];
  }

  /// Part of the time that a job takes.
  double some_of(JobId job) {
    const Period& period = from_.prediction.jobs[job];
    return std::round(dice_.fraction() * (period.end - period.start) * 1000) / 1000;
  }

  /// To another group, to a new one between two, or to none.
  void regroup() {
    const std::uint32_t target = dice_.below(2 * from_.groups + 2);
    for (Turn& turn : schedule_) {
      turn = is_chosen(turn) ? Turn{turn.job, target}
                             : Turn{turn.job, 2 * turn.group, turn.delay_seconds};
    }
  }

  void delay() {
    const double seconds = dice_.below(4) == 0 ? 0 : some_of(schedule_[other_].job);
    for (Turn& turn : schedule_) {
      if (is_chosen(turn)) turn.delay_seconds = seconds;
    }
  }

  void reorder() {
    const auto split = schedule_.begin() + other_;
    std::stable_partition(schedule_.begin(), split, [&](const Turn& t) { return !is_chosen(t); });
    std::stable_partition(split, schedule_.end(), [&](const Turn& t) { return is_chosen(t); });
  }

  void swap_jobs() { std::swap(schedule_[one_].job, schedule_[other_].job); }

  /// The next group no longer waits for this one to end, though it may start later.
  void join_next() {
    const Turn chosen = schedule_[one_];
    const double seconds = dice_.toss() ? 0 : chosen.delay_seconds + some_of(chosen.job);
    for (Turn& turn : schedule_) {
      if (turn.group == chosen.group + 1) turn = {turn.job, chosen.group, seconds};
    }
  }

  void swap_groups() {
    const std::uint32_t one = schedule_[one_].group;
    const std::uint32_t other = schedule_[other_].group;
    for (Turn& turn : schedule_) {
      if (turn.group == one || turn.group == other) turn.group = one + other - turn.group;
    }
  }

  const Candidate& from_;
  const std::vector<JobId>& family_;
  Dice& dice_;
  Schedule schedule_;
  std::uint32_t one_;
  std::uint32_t other_;
  bool takes_family_;
};

Candidate improve(const Workload& workload, const Machine& machine,
                  const std::vector<JobId>& family, Candidate best) {
  const std::size_t jobs = workload.jobs.size();
  std::size_t steps_per_trial = jobs * jobs;
  for (const Demand& demand : workload.jobs) steps_per_trial += demand.touches.size();
  Dice dice;
  for (auto left = std::min(trials_per_job * jobs, most_steps / steps_per_trial); left > 0;
       --left) {
    Candidate trial = appraise(workload, machine, Variation(best, family, dice).make());
    if (trial.cost < best.cost) best = std::move(trial);
  }
  return best;
}

/// Whether it stays harmless when the cache, the bandwidth and the jobs' own times are all off.
bool is_robust(const Workload& workload, const Machine& machine, const Schedule& schedule) {
  const Schedule together = all_together(schedule.size());
  Dice dice;
  std::vector<double> paces(schedule.size());
  for (const double cache : {1 - input_error, 1 + input_error}) {
    for (const double speed : {1 - input_error, 1 + input_error}) {
      for (double& pace : paces) pace = dice.toss() ? 1 - input_error : 1 + input_error;
      const Machine off{machine.cache_bytes * cache, machine.bytes_per_second * speed,
                        machine.slots};
      const double limit = simulate(workload, off, together, paces).seconds * (1 + bearable_loss);
      if (simulate(workload, off, schedule, paces).seconds > limit) return false;
    }
  }
  return true;
}

}  // namespace

Choice choose_schedule(const Workload& workload, const Machine& machine) {
  const Candidate together = appraise(workload, machine, all_together(workload.jobs.size()));
  const Drafts drafts = draft_schedules(workload, machine);
  std::vector<Candidate> candidates{together};
  for (const Schedule& draft : drafts.schedules) {
    candidates.push_back(appraise(workload, machine, draft));
  }
  std::ranges::stable_sort(candidates, {}, &Candidate::cost);
  candidates.insert(candidates.begin(), improve(workload, machine, drafts.family, candidates[0]));

  const auto gain_of = [&](const Candidate& candidate) {
    const double seconds = candidate.prediction.seconds;
    return seconds > 0 ? together.prediction.seconds / seconds : 1;
  };
  Choice choice{Verdict::small_gain, together.schedule, together.prediction, together.prediction,
                std::max(gain_of(candidates[0]), 1.0)};
  for (const Candidate& candidate : candidates) {
    if (gain_of(candidate) <= 1 + model_error) continue;
    choice.verdict = Verdict::fragile_gain;
    if (!is_robust(workload, machine, candidate.schedule)) continue;
    return {Verdict::stagger, candidate.schedule, candidate.prediction, together.prediction,
            choice.best_gain};
  }
  return choice;
}

}  // namespace perdure::stagger
