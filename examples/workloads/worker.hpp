#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <string>

#include "exchange.hpp"
#include "memory.hpp"
#include "ring.hpp"
#include "workload.hpp"

namespace workloads {

/// Of the steady phase, but for `setup_seconds`.
struct Cost {
  double setup_seconds = 0;
  double seconds = 0;
  Traffic traffic;
};

/// What a workload runs on. Workers share nothing but the pool, as if each were on its own node.
class Worker {
 public:
  /// What the run puts into the pool goes under `folder`.
  Worker(const Options& options, std::string folder, std::uint32_t index);

  /// Makes one of the regions that the workload has declared.
  template <class T>
  Table<T> table(const std::string& name, std::size_t rows, std::size_t width = 1) {
    return {add_region(name, {rows, width * sizeof(T)}), width};
  }

  /// This worker's part of a simulation's population.
  Ring ring(std::uint32_t members, double reach) const {
    return {members, reach, index_, options_.whole("workers")};
  }
  /// Gives the other workers' edges for this one's.
  Exchange::Edge trade(const Exchange::Edge& edge) {
    return exchange_ ? exchange_->trade(edge) : Exchange::Edge{};
  }

  /// Ends the set-up, on all workers together.
  void start();
  /// Up to now.
  Cost cost() const;

 private:
  using Clock = std::chrono::steady_clock;

  Region& add_region(const std::string& name, Shape shape);
  Traffic traffic() const;

  const Options& options_;
  const std::string folder_;
  const std::uint32_t index_;
  const Clock::time_point made_ = Clock::now();
  Clock::time_point started_;
  Traffic setup_traffic_;
  std::optional<perdure::Pool> pool_;
  std::optional<Exchange> exchange_;
  std::deque<Region> regions_;
};

}  // namespace workloads
