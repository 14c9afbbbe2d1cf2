#pragma once

// What a model has seen, and so where its answers can be trusted and how far.

#include <string>
#include <vector>

#include "memory/advisor/features.hpp"

namespace perdure::advisor {

inline constexpr std::size_t fewest_runs = 30;
/// With fewer, nothing shows how the model does on a workload that is new to it.
inline constexpr std::size_t fewest_workloads = 5;

struct Experience {
  std::size_t runs = 0;
  std::vector<std::string> workloads;  ///< Sorted.
  Row harshest;                        ///< The most that a run had of each kind of stress.
  /// For runs that were held out of a fit: what it predicted, and what was measured.
  Row predicted;
  Row measured;

  /// Takes in a run's workload and situation.
  void add(const std::string& workload, const Situation& situation);

  /// Why a prediction can't be trusted, or "". What is milder than any run was is trusted.
  std::string doubt(const std::string& workload, const Situation& situation) const;

  /// The factor by which all but `1 - confidence` of such predictions were exceeded at most.
  double margin(double slowdown, double confidence) const;
};

}  // namespace perdure::advisor
