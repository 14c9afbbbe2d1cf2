#include "analysis/stagger/drafts.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace perdure::stagger {
namespace {

/// A job that uses no more of the cache than this share disturbs nobody.
constexpr double light_share = 0.05;

/// Sorted, and each once.
using Footprint = std::vector<CellId>;

Footprint footprint_of(const Demand& demand) {
  Footprint cells;
  for (const Touch& touch : demand.touches) cells.push_back(touch.cell);
  std::sort(cells.begin(), cells.end());
  cells.erase(std::unique(cells.begin(), cells.end()), cells.end());
  return cells;
}

Footprint united(const Footprint& one, const Footprint& other) {
  Footprint both;
  std::ranges::set_union(one, other, std::back_inserter(both));
  return both;
}

template <class Key>
std::vector<JobId> highest_first(std::size_t count, Key key) {
  std::vector<JobId> jobs(count);
  std::iota(jobs.begin(), jobs.end(), 0);
  std::ranges::stable_sort(jobs, std::greater<>(), key);
  return jobs;
}

/// A job joins the first larger one that has over half of its data.
std::vector<JobId> families_of(const std::vector<Footprint>& footprints) {
  std::vector<JobId> family(footprints.size());
  std::vector<JobId> heads;
  for (const JobId job :
       highest_first(footprints.size(), [&](JobId one) { return footprints[one].size(); })) {
    const Footprint& own = footprints[job];
    const auto head = std::ranges::find_if(heads, [&](JobId other) {
      return 2 * (united(own, footprints[other]).size() - footprints[other].size()) < own.size();
    });
    family[job] = head == heads.end() ? heads.emplace_back(job) : *head;
  }
  return family;
}

/// The jobs, with those first that start the longest chains of work.
std::vector<JobId> by_urgency(const Workload& workload) {
  const std::size_t count = workload.jobs.size();
  std::vector<double> chain(count);
  const std::vector<Handover> order = rehearse(workload.needs, all_together(count), 1, chain);
  for (auto start = order.rbegin(); start != order.rend(); ++start) {
    const JobId job = start->turn.job;
    chain[job] += workload.jobs[job].lead_seconds;
    for (const Touch& touch : workload.jobs[job].touches) chain[job] += touch.then_seconds;
    for (const JobId need : workload.needs[job]) chain[need] = std::max(chain[need], chain[job]);
  }
  return highest_first(count, [&](JobId job) { return chain[job]; });
}

struct Recipe {
  std::size_t largest_group = 1;
  double cells_to_fill = 0;  ///< A group takes in further families while its data is within this.
  double light_cells = 0;    ///< Jobs with fewer stay outside the groups.
};

class Drafter {
 public:
  explicit Drafter(const Workload& workload)
      : needs_(workload.needs), urgent_first_(by_urgency(workload)) {
    for (const Demand& demand : workload.jobs) footprints_.push_back(footprint_of(demand));
    family_ = families_of(footprints_);
  }

  const std::vector<JobId>& family() const { return family_; }

  Schedule draft(const Recipe& recipe) const {
    Schedule schedule;
    std::vector<bool> is_placed(needs_.size());
    const auto placed = [&](JobId job) -> bool { return is_placed[job]; };
    for (std::uint32_t group = 1; schedule.size() < needs_.size(); ++group) {
      std::vector<JobId> ready;
      for (const JobId job : urgent_first_) {
        if (placed(job) || !std::ranges::all_of(needs_[job], placed)) continue;
        if (static_cast<double>(footprints_[job].size()) < recipe.light_cells) {
          schedule.push_back({job, no_group});
          is_placed[job] = true;
        } else {
          ready.push_back(job);
        }
      }
      for (const JobId job : pick_group(ready, recipe)) {
        schedule.push_back({job, group});
        is_placed[job] = true;
      }
    }
    return schedule;
  }

 private:
  std::vector<JobId> pick_group(const std::vector<JobId>& ready, const Recipe& recipe) const {
    std::vector<JobId> group;
    std::vector<bool> was_tried(needs_.size());
    Footprint data;
    for (const JobId first : ready) {
      if (group.size() == recipe.largest_group) break;
      const JobId head = family_[first];
      if (was_tried[head]) continue;
      was_tried[head] = true;
      Footprint with = united(data, footprints_[head]);
      if (!group.empty() && static_cast<double>(with.size()) > recipe.cells_to_fill) continue;
      data = std::move(with);
      for (const JobId job : ready) {
        if (family_[job] == head && group.size() < recipe.largest_group) group.push_back(job);
      }
    }
    return group;
  }

  const Needs& needs_;
  std::vector<JobId> urgent_first_;
  std::vector<Footprint> footprints_;
  std::vector<JobId> family_;
};

}  // namespace

Drafts draft_schedules(const Workload& workload, const Machine& machine) {
  const Drafter drafter(workload);
  const double cache_cells = machine.cache_bytes / workload.cell_bytes;
  Drafts drafts{drafter.family()};
  const auto keep = [&](const Schedule& schedule) {
    if (std::ranges::count(drafts.schedules, schedule) == 0) drafts.schedules.push_back(schedule);
  };
  for (const std::size_t largest :
       {workload.jobs.size(), std::size_t{machine.slots}, std::size_t{1}}) {
    for (const double fill : {0.0, cache_cells}) {
      for (const double light : {0.0, light_share * cache_cells}) {
        Schedule schedule = drafter.draft({largest, fill, light});
        keep(schedule);
        // With few slots, the order alone may keep families apart, and no slot stands idle.
        for (Turn& turn : schedule) turn.group = 1;
        keep(schedule);
      }
    }
  }
  return drafts;
}

}  // namespace perdure::stagger
