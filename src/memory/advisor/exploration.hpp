#pragma once

#include <cstdint>
#include <vector>

#include "memory/advisor/forecast.hpp"

namespace perdure::advisor {

/// The links to learn about: any mix of these.
struct Territory {
  std::vector<double> latencies{0, 20e-6, 50e-6, 100e-6, 200e-6};
  std::vector<double> bandwidths{250e6, 500e6, 1000e6, 2000e6};
  std::vector<double> utilisations{0, 0.2, 0.4, 0.6, 0.75};
  /// Runs that look slower than this are passed over, as dear and of no use to a placement.
  double worst_slowdown = 10;
};

/// Random runs at shares that the profile covers, half with all regions alike. A seed gives the
/// same ones on any machine.
std::vector<Question> draw_runs(const Workload& workload, const Territory& territory,
                                std::size_t count, std::uint64_t seed);

}  // namespace perdure::advisor
