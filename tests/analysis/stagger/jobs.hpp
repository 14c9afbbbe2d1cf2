#pragma once

#include "analysis/stagger/workload.hpp"

namespace perdure::stagger {

/// Reads `count` cells from `first` on, `passes` times, and computes for `seconds` after each.
inline Demand loop(CellId first, CellId count, int passes, double seconds) {
  Demand demand;
  for (int pass = 0; pass < passes; ++pass) {
    for (CellId cell = first; cell < first + count; ++cell) {
      demand.touches.push_back({.cell = cell, .then_seconds = seconds});
    }
  }
  return demand;
}

/// Its cells are of one byte, so a machine's figures are in cells.
inline Workload workload_of(std::vector<Demand> jobs, Needs needs = {}) {
  needs.resize(jobs.size());
  return {std::move(jobs), std::move(needs), /*cell_bytes=*/1, /*cells=*/1000};
}

}  // namespace perdure::stagger
