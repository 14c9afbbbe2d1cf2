#include "memory/advisor/experience.hpp"

#include <algorithm>
#include <cmath>

#include "memory/advisor/quantities.hpp"
#include "memory/advisor/regression.hpp"

namespace perdure::advisor {
namespace {

/// A margin rests on this many of the errors, those of the most similar predictions.
constexpr std::size_t errors_for_a_margin = 100;

struct Stress {
  std::string_view name;
  double amount;
  double slack;  ///< The factor by which it may exceed the most that was seen.
  std::string (*format)(double amount);
};

std::vector<Stress> stresses_of(const Situation& situation) {
  const auto percent = [](double part) { return fmt::format("{:.0f}%", 100 * part); };
  const auto per_second = [](double count) { return fmt::format("{:.0f} a second", count); };
  const auto cap = [](double byte_seconds) {
    return byte_seconds > 0 ? format_rate(1 / byte_seconds) : "no cap";
  };
  const Link& link = situation.link;
  return {{"the link's load", link.utilisation(), 1.05, percent},
          {"the link's latency", link.latency_seconds, 1.25, format_seconds},
          {"the link's bandwidth", link.bandwidth > 0 ? 1 / link.bandwidth : 0, 1.25, cap},
          {"its rate of remote faults", situation.rates.remote_faults, 1.5, per_second},
          {"its rate of local faults", situation.rates.local_faults, 1.5, per_second},
          {"its rate of fetching", situation.rates.bytes_read, 1.5, format_rate},
          {"its rate of writing back", situation.rates.bytes_written, 1.5, format_rate}};
}

}  // namespace

void Experience::add(const std::string& workload, const Situation& situation) {
  ++runs;
  const auto place = std::ranges::lower_bound(workloads, workload);
  if (place == workloads.end() || *place != workload) workloads.insert(place, workload);
  const std::vector<Stress> stresses = stresses_of(situation);
  harshest.resize(stresses.size());
  for (std::size_t index = 0; index < stresses.size(); ++index) {
    harshest[index] = std::max(harshest[index], stresses[index].amount);
  }
}

std::string Experience::doubt(const std::string& workload, const Situation& situation) const {
  if (runs < fewest_runs) {
    return fmt::format("the model needs {} runs, and has {}", fewest_runs, runs);
  }
  if (workloads.size() < fewest_workloads && !std::ranges::binary_search(workloads, workload)) {
    return fmt::format("to judge a workload with no runs the model needs {} others, and has {}",
                       fewest_workloads, workloads.size());
  }
  if (situation.link.utilisation() >= 1) return "the link is full";
  const std::vector<Stress> stresses = stresses_of(situation);
  for (std::size_t index = 0; index < stresses.size(); ++index) {
    const Stress& stress = stresses[index];
    if (stress.amount <= stress.slack * harshest.at(index)) continue;
    return fmt::format("{}, {}, is beyond the worst of any run, {}", stress.name,
                       stress.format(stress.amount), stress.format(harshest[index]));
  }
  return "";
}

double Experience::margin(double slowdown, double confidence) const {
  if (predicted.empty()) return 1;
  std::vector<std::pair<double, double>> by_distance;
  by_distance.reserve(predicted.size());
  for (std::size_t index = 0; index < predicted.size(); ++index) {
    by_distance.emplace_back(std::max(predicted[index] / slowdown, slowdown / predicted[index]),
                             measured[index] / predicted[index]);
  }
  const std::size_t count = std::min(errors_for_a_margin, by_distance.size());
  std::ranges::nth_element(by_distance,
                           by_distance.begin() + static_cast<std::ptrdiff_t>(count - 1));
  Row errors(count);
  for (std::size_t index = 0; index < count; ++index) errors[index] = by_distance[index].second;
  return std::max(1.0, quantile(std::move(errors), confidence));
}

}  // namespace perdure::advisor
