#pragma once

#include <vector>

#include "analysis/events/event.hpp"

namespace perdure {

/// Follows one process's phases through time, which mustn't go back. Where threads make phases
/// overlap, the innermost is the one that began last.
class OpenPhases {
 public:
  TraceId innermost_at(std::int64_t time_ns) {
    drop_those_ending_by(time_ns);
    return open_.empty() ? no_id : open_.back().operation;
  }

  void enter(const TraceEvent& phase) {
    // What ends no later than this one can never be the innermost again.
    drop_those_ending_by(phase.end_ns);
    open_.push_back({phase.end_ns, phase.operation});
  }

 private:
  struct Open {
    std::int64_t end_ns = 0;
    TraceId operation = no_id;
  };

  void drop_those_ending_by(std::int64_t time_ns) {
    while (!open_.empty() && open_.back().end_ns <= time_ns) open_.pop_back();
  }

  std::vector<Open> open_;
};

}  // namespace perdure
