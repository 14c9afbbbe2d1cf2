#pragma once

// What the model knows of the jobs, and of the machine.

#include <cstdint>
#include <vector>

#include "analysis/stagger/schedule.hpp"

namespace perdure::stagger {

struct Machine {
  double cache_bytes = 0;
  double bytes_per_second = 0;  ///< Of the device, for all jobs together.
  std::uint32_t slots = 1;      ///< How many jobs may run at once.
};

/// The model cuts all files into cells of one size, and numbers those in use from 0.
using CellId = std::uint32_t;

/// A job reads or writes a cell.
struct Touch {
  CellId cell = 0;
  bool is_write = false;
  double then_seconds = 0;  ///< Its own time, from this touch to the next or to its end.
};

/// What one job asks of the machine. Its own time is what it takes if it never waits for the
/// device.
struct Demand {
  double lead_seconds = 0;  ///< Its own time before the first touch.
  std::vector<Touch> touches;
  bool reads_ahead = false;    ///< Its own time passes while the device reads for it.
  bool writes_behind = false;  ///< It doesn't wait for its writes to reach the device.
};

struct Workload {
  std::vector<Demand> jobs;
  Needs needs;  ///< Without cycles.
  double cell_bytes = 1;
  std::size_t cells = 0;
};

}  // namespace perdure::stagger
