#include "memory/advisor/experiment.hpp"

#include <algorithm>
#include <array>

#include "base/median.hpp"
#include "memory/advisor/quantities.hpp"
#include "memory/advisor/records.hpp"
#include "memory/advisor/regression.hpp"

namespace perdure::advisor {
namespace {

constexpr std::array profiled_shares{0.9, 0.75, 0.5, 0.25, 0.1};
/// A profile ends with the first share that is this slow, or at a run that is three times worse.
constexpr double last_slowdown = 8;
/// So that the start of a command, or a busy host, doesn't cut short the profile of a brief one.
constexpr double negligible_seconds = 1;
constexpr std::size_t first_local_runs = 3;
/// The host's speed drifts, so only the latest local runs count.
constexpr std::size_t recent_local_runs = 5;

Status add_points(Workload& workload, const std::vector<Region>& reported) {
  if (!std::ranges::equal(workload.regions, reported, {}, &Region::name, &Region::name)) {
    return make_error(ErrorKind::mismatch,
                      "cannot profile {}: it doesn't have the same far regions in each run",
                      workload.name);
  }
  for (std::size_t index = 0; index < reported.size(); ++index) {
    workload.regions[index].curve.push_back(reported[index].curve.front());
  }
  return {};
}

}  // namespace

bool needs_another_run(const Row& seconds, double local_seconds) {
  constexpr std::size_t most_runs = 5;
  // One run alone may have met a busy host.
  const double clearly_slow = seconds.size() == 1 ? 2 : 1.35;
  return seconds.size() < most_runs && std::ranges::min(seconds) < clearly_slow * local_seconds;
}

Status Experiment::profile() {
  Workload workload = *workload_;
  PERDURE_ASSIGN(const Timing first, time_local());
  PERDURE_ASSIGN(workload.regions, parse_report(first.report, 1));
  if (workload.regions.empty()) {
    return make_error(ErrorKind::invalid_argument,
                      "cannot profile {}: it reported no far region; it must open one with "
                      "perdure_far_open, and close it or exit normally",
                      workload.name);
  }
  for (Region& region : workload.regions) region.curve.clear();
  while (local_seconds_.size() < first_local_runs) PERDURE_TRY(time_local());
  workload.local_seconds = median(local_seconds_);
  PERDURE_ASSIGN(testbed_, Testbed::start(workload.size()));
  PERDURE_TRY(add_curve_points(workload));
  workload_ = std::make_shared<const Workload>(std::move(workload));
  return {};
}

Status Experiment::add_curve_points(Workload& workload) {
  const double slow_seconds = std::max(last_slowdown * workload.local_seconds, negligible_seconds);
  Patience patience = patience_;
  for (const double share : profiled_shares) {
    const Result<Timing> timing = time_far(fmt::format("{}", share), Link{}, patience);
    if (timing.is(ErrorKind::timeout) && share < profiled_shares.front()) break;
    PERDURE_TRY(timing);
    PERDURE_ASSIGN(const std::vector<Region> reported, parse_report(timing->report, share));
    PERDURE_TRY(add_points(workload, reported));
    if (timing->seconds > slow_seconds) break;
    patience.timeout = std::min(patience.timeout, from_seconds(3 * slow_seconds));
  }
  return {};
}

Result<Run> Experiment::run(const Shares& shares, const Link& link,
                            std::optional<std::uint32_t> repeats, const std::string& pool) {
  const std::string text = format_shares(*workload_, shares);
  if (pool.empty() && !testbed_) {
    PERDURE_ASSIGN(testbed_, Testbed::start(workload_->size()));
  }
  while (local_seconds_.size() + 1 < first_local_runs) PERDURE_TRY(time_local());
  Row seconds;
  do {
    // The load takes this host's cores too, which is no cost of far memory.
    PERDURE_TRY(pool.empty() ? testbed_->with_link(link, [&] { return time_local(); })
                             : time_local());
    PERDURE_ASSIGN(const Timing timing, pool.empty()
                                            ? time_far(text, link, patience_)
                                            : time_command(*workload_, text, {pool}, patience_));
    seconds.push_back(timing.seconds);
  } while (repeats ? seconds.size() < *repeats : needs_another_run(seconds, recent_local_time()));
  return Run{workload_, shares, link, median(seconds), recent_local_time()};
}

double Experiment::recent_local_time() const {
  const auto recent =
      static_cast<std::ptrdiff_t>(std::min(recent_local_runs, local_seconds_.size()));
  return median({local_seconds_.end() - recent, local_seconds_.end()});
}

Result<Timing> Experiment::time_local() {
  const Access access = testbed_ ? testbed_->access() : Access{};
  PERDURE_ASSIGN(const Timing timing, time_command(*workload_, "1", access, patience_));
  local_seconds_.push_back(timing.seconds);
  return timing;
}

Result<Timing> Experiment::time_far(const std::string& shares, const Link& link,
                                    const Patience& patience) {
  return testbed_->with_link(
      link, [&] { return time_command(*workload_, shares, testbed_->access(), patience); });
}

}  // namespace perdure::advisor
