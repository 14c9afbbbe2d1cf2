#include "analysis/stagger/simulation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <queue>
#include <utility>

namespace perdure::stagger {
namespace {

/// How much of the cache may wait to be written before writers are held up, as in Linux.
constexpr double dirty_share = 0.2;

class LruCache {
 public:
  /// The last link heads a ring of the cells held, from the oldest to the newest.
  LruCache(std::size_t cells, double capacity)
      : links_(cells + 1),
        head_(static_cast<CellId>(cells)),
        room_(
            static_cast<std::size_t>(std::min(std::round(capacity), static_cast<double>(cells)))) {
    links_[head_] = {head_, head_};
  }

  /// Makes it the newest, and says whether it was there.
  bool use(CellId cell) {
    const bool was_held = links_[cell].newer != absent;
    if (was_held) drop(cell);
    const CellId newest = links_[head_].older;
    links_[cell] = {newest, head_};
    links_[newest].newer = links_[head_].older = cell;
    if (++held_ > room_) drop(links_[head_].newer);
    return was_held;
  }

 private:
  static constexpr CellId absent = std::numeric_limits<CellId>::max();

  struct Link {
    CellId older = absent;
    CellId newer = absent;
  };

  void drop(CellId cell) {
    const Link link = std::exchange(links_[cell], {});
    links_[link.older].newer = link.newer;
    links_[link.newer].older = link.older;
    --held_;
  }

  std::vector<Link> links_;
  CellId head_;
  std::size_t room_;
  std::size_t held_ = 0;
};

/// The cache, and the device behind it. Calls must come in order of time.
class Storage {
 public:
  Storage(const Workload& workload, const Machine& machine)
      : cache_(workload.cells, machine.cache_bytes / workload.cell_bytes),
        arrivals_(workload.cells),
        cell_seconds_(workload.cell_bytes / machine.bytes_per_second),
        dirty_seconds_(dirty_share * machine.cache_bytes / machine.bytes_per_second) {}

  /// Returns when the reader has it.
  double read(CellId cell, double now) {
    if (!cache_.use(cell)) arrivals_[cell] = transfer(now);
    return std::max(now, arrivals_[cell]);
  }

  /// Returns when the writer may go on.
  double write(CellId cell, double now, bool is_behind) {
    cache_.use(cell);
    return std::max(now, transfer(now) - (is_behind ? dirty_seconds_ : 0));
  }

  double transfers() const { return transfers_; }

 private:
  double transfer(double now) {
    ++transfers_;
    return idle_from_ = std::max(idle_from_, now) + cell_seconds_;
  }

  LruCache cache_;
  std::vector<double> arrivals_;
  double cell_seconds_;
  double dirty_seconds_;
  double idle_from_ = 0;
  double transfers_ = 0;
};

/// When a running job next does something.
struct Step {
  double time = 0;
  JobId job = 0;
  std::uint32_t touch = 0;

  /// The earliest has the highest priority.
  bool operator<(const Step& other) const {
    return time != other.time ? time > other.time : job > other.job;
  }
};

}  // namespace

Prediction simulate(const Workload& workload, const Machine& machine, const Schedule& schedule,
                    std::span<const double> paces) {
  Storage storage(workload, machine);
  Dispatcher dispatcher(workload.needs, schedule, machine.slots);
  Prediction prediction{.jobs = std::vector<Period>(workload.jobs.size())};
  std::priority_queue<Step> steps;
  std::size_t started = 0;
  const auto pace_of = [&](JobId job) { return paces.empty() ? 1 : paces[job]; };
  const auto fill_slots = [&](double now) {
    for (; const std::optional<Turn> turn = dispatcher.next(); ++started) {
      const double start = prediction.jobs[turn->job].start = now + turn->delay_seconds;
      steps.push({start + workload.jobs[turn->job].lead_seconds * pace_of(turn->job), turn->job});
    }
  };

  fill_slots(0);
  while (!steps.empty()) {
    const Step step = steps.top();
    steps.pop();
    const Demand& demand = workload.jobs[step.job];
    if (step.touch == demand.touches.size()) {
      prediction.seconds = prediction.jobs[step.job].end = step.time;
      dispatcher.finish(step.job, /*has_succeeded=*/true);
      fill_slots(step.time);
      continue;
    }
    const Touch& touch = demand.touches[step.touch];
    const double own = touch.then_seconds * pace_of(step.job);
    const double served = touch.is_write
                              ? storage.write(touch.cell, step.time, demand.writes_behind)
                              : storage.read(touch.cell, step.time);
    const bool overlaps = touch.is_write ? demand.writes_behind : demand.reads_ahead;
    const double next = overlaps ? std::max(served, step.time + own) : served + own;
    steps.push({next, step.job, step.touch + 1});
  }
  if (started < workload.jobs.size()) prediction.seconds = std::numeric_limits<double>::infinity();
  prediction.device_bytes = storage.transfers() * workload.cell_bytes;
  return prediction;
}

}  // namespace perdure::stagger
