#pragma once

#include <cstdint>
#include <vector>

namespace perdure::far {

/// The order in which the pages that are away have left. When one comes back, the number that left
/// after it and are still away, its *distance*, is the further cache that would have kept it.
/// They are counted in cohorts, so a distance is off by up to `step` and a sixteenth.
class Ghosts {
 public:
  explicit Ghosts(std::uint32_t step) : step_(step) {}

  /// Returns what to pass to `remove`.
  std::uint32_t add();
  /// Returns the distance.
  std::uint32_t remove(std::uint32_t ticket);

 private:
  struct Cohort {
    std::uint32_t first_ticket;
    std::uint32_t count;
  };

  void merge_old_cohorts();

  const std::uint32_t step_;
  std::vector<Cohort> cohorts_{{0, 0}};  ///< The newest is first.
};

}  // namespace perdure::far
