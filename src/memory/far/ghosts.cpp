#include "memory/far/ghosts.hpp"

#include <algorithm>

namespace perdure::far {

std::uint32_t Ghosts::add() {
  if (cohorts_.front().count >= step_) {
    merge_old_cohorts();
    cohorts_.insert(cohorts_.begin(), {cohorts_.front().first_ticket + 1, 0});
  }
  ++cohorts_.front().count;
  return cohorts_.front().first_ticket;
}

std::uint32_t Ghosts::remove(std::uint32_t ticket) {
  // Ages are compared, since tickets wrap round.
  const std::uint32_t newest = cohorts_.front().first_ticket;
  std::uint32_t later = 0;
  for (Cohort& cohort : cohorts_) {
    if (newest - cohort.first_ticket >= newest - ticket && cohort.count > 0) {
      return later + --cohort.count / 2;
    }
    later += cohort.count;
  }
  return later;
}

void Ghosts::merge_old_cohorts() {
  std::size_t kept = 0;
  std::uint32_t later = 0;
  for (std::size_t index = 1; index < cohorts_.size(); ++index) {
    const Cohort older = cohorts_[index];
    Cohort& last = cohorts_[kept];
    if (kept > 0 && last.count + older.count <= std::max(step_, later / 16)) {
      last = {older.first_ticket, last.count + older.count};
    } else {
      later += last.count;
      cohorts_[++kept] = older;
    }
  }
  cohorts_.resize(kept + 1);
}

}  // namespace perdure::far
