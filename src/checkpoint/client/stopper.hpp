#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "checkpoint/client/checkpoint_flow.hpp"
#include "checkpoint/stopping/liaison.hpp"
#include "checkpoint/stopping/stop_signals.hpp"

namespace perdure {

/// One rank's part in stopping a job. The methods are those of Session, for the application's
/// thread.
class Stopper {
 public:
  Stopper(const Membership& member, Group& group, SlotPool& pool, Tracker& tracker,
          CheckpointFlow& flow);
  ~Stopper();
  Stopper(const Stopper&) = delete;
  Stopper& operator=(const Stopper&) = delete;

  void note_due();
  Result<bool> should_stop();
  /// Returns the tier that has the version.
  Result<Role> save(const std::function<Status()>& take);
  void close(bool is_drained);

 private:
  /// Collective. Rank 0's order, as far as all ranks can carry it out.
  Result<Order> agree_on_order();
  Status save_to(Role target, bool gives_back, const std::function<Status()>& take);

  const Membership& member_;
  Group& group_;
  SlotPool& pool_;
  Tracker& tracker_;
  CheckpointFlow& flow_;
  bool takes_signals_ = false;
  std::shared_ptr<Liaison> liaison_;  ///< Only on rank 0, with a supervisor or a time limit.
  std::optional<StopSignals> signals_;
  bool has_stopped_ = false;
};

}  // namespace perdure
