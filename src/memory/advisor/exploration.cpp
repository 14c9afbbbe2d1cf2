#include "memory/advisor/exploration.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "memory/advisor/features.hpp"

namespace perdure::advisor {
namespace {

using Dice = std::mt19937_64;

double any_of(const std::vector<double>& values, Dice& dice) {
  return values[dice() % values.size()];
}

/// A multiple of 0.05, from the least to the most that was profiled.
double any_share(const Region& region, Dice& dice) {
  const double least = region.curve.back().share;
  const auto steps = static_cast<std::uint64_t>(std::round((region.curve[0].share - least) * 20));
  return std::max(least, (std::round(least * 20) + static_cast<double>(dice() % (steps + 1))) / 20);
}

Question any_run(const Workload& workload, const Territory& territory, Dice& dice) {
  const std::size_t count = workload.regions.size();
  const std::size_t surely_far = dice() % count;
  Question run{&workload, Shares(count, any_share(workload.regions[surely_far], dice))};
  const bool alike = dice() % 2 == 0;
  for (std::size_t index = 0; index < count && !alike; ++index) {
    if (index == surely_far) continue;
    run.shares[index] = dice() % 3 == 0 ? any_share(workload.regions[index], dice) : 1;
  }
  run.link.latency_seconds = any_of(territory.latencies, dice);
  run.link.bandwidth = any_of(territory.bandwidths, dice);
  run.link.load = any_of(territory.utilisations, dice) * run.link.bandwidth;
  return run;
}

double rough_slowdown(const Question& run) {
  const auto situation = situation_of(*run.workload, run.shares, run.link);
  return situation ? estimate_slowdown(*situation) : INFINITY;
}

}  // namespace

std::vector<Question> draw_runs(const Workload& workload, const Territory& territory,
                                std::size_t count, std::uint64_t seed) {
  constexpr int most_draws = 20;
  Dice dice(seed);
  std::vector<Question> runs;
  while (runs.size() < count) {
    Question mildest = any_run(workload, territory, dice);
    for (int draw = 1; draw < most_draws && rough_slowdown(mildest) > territory.worst_slowdown;
         ++draw) {
      Question other = any_run(workload, territory, dice);
      if (rough_slowdown(other) < rough_slowdown(mildest)) mildest = std::move(other);
    }
    runs.push_back(std::move(mildest));
  }
  return runs;
}

}  // namespace perdure::advisor
