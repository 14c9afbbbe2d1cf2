#pragma once

#include <atomic>
#include <future>
#include <map>
#include <memory>
#include <thread>

#include "checkpoint/client/membership.hpp"

namespace perdure {

/// Measures tiers in the background for adaptive placement: at the start, and again while
/// checkpoints wait rather than use one, since only a write shows that it has become faster.
class Calibrator {
 public:
  explicit Calibrator(const Membership& member);
  /// A thread that is held up for the timeout is left behind.
  ~Calibrator();
  Calibrator(const Calibrator&) = delete;
  Calibrator& operator=(const Calibrator&) = delete;

  /// Placement has had room on that tier, and has chosen to wait.
  void note_passed_over(Role role);

 private:
  using Task = std::function<Status(const Store&, const std::function<bool()>& stop)>;

  void start(Task task);

  const Membership& member_;
  std::map<Role, Instant> next_look_;
  std::shared_ptr<std::atomic<bool>> stopping_ = std::make_shared<std::atomic<bool>>(false);
  std::future<void> ended_;
  std::jthread thread_;
};

/// The bytes per second at which each flush to a tier goes now, or a first one would.
std::optional<double> flush_speed(const Store& store, Role role);

}  // namespace perdure
