#pragma once

#include <future>
#include <thread>

#include "cluster/fabric/composer.hpp"

namespace perdure::fabric {

struct WardenOptions {
  Duration poll = std::chrono::seconds(5);  ///< Between inventories.
  std::optional<Duration> idle_limit;       ///< After which an enclosure is powered down.
};

/// Why a system's blocks can't be drained now without force, or "".
std::string obstacle_to_drain(const State& state, const Block& block, Instant now);

/// Does what no client asks for: it polls the fabrics, swaps failed and drained blocks, follows
/// rules, ends reservations and powers idle enclosures down. Close the composer before destroying
/// it.
class Warden {
 public:
  Warden(Composer& composer, WardenOptions options);

  /// Each from 0 to 1. A reading counts for half a minute.
  void report(const std::string& system, const std::map<std::string, double>& readings);
  std::map<std::string, double> readings_of(const std::string& system) const;
  /// Has the fabrics polled now.
  void hurry();

 private:
  struct Reading {
    double value = 0;
    Instant time;
  };

  void watch(const std::stop_token& stop, const std::string& fabric);
  void power_down_idle(const std::string& fabric, std::map<std::string, Instant>& idle_since);
  void patrol(const std::stop_token& stop);
  void tidy_records();
  void start_errands();
  void start(const std::string& key, std::function<Duration()> errand);
  Duration swap(const std::string& id);
  Duration resize(const std::string& system, const Rule& rule, int step);

  Composer& composer_;
  const WardenOptions options_;

  mutable std::mutex mutex_;
  std::condition_variable_any woken_;
  std::uint64_t hurries_ = 0;
  std::map<std::string, std::map<std::string, Reading>> readings_;

  // For the patrol's thread alone. Each errand gives how long to rest after it.
  std::map<std::string, std::future<Duration>> errands_;
  std::map<std::string, Instant> resting_until_;
  std::map<std::string, std::vector<Streak>> streaks_;

  std::vector<std::jthread> threads_;
};

}  // namespace perdure::fabric
