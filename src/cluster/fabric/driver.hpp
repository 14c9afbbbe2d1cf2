#pragma once

#include <functional>

#include "base/result.hpp"
#include "cluster/fabric/device.hpp"

namespace perdure::fabric {

struct Change {
  enum class Action : std::uint8_t { attach, detach, reroute, power_on, power_off };

  Action action = Action::attach;
  std::string subject;  ///< A device, or an enclosure.
  std::string object;   ///< Its holder, or its new path.
};

/// One fabric. A system exists there for as long as it holds a device. Calls come one at a time,
/// and each has a deadline.
class Driver {
 public:
  virtual ~Driver() = default;

  /// What is so now, whoever has made it so. It doesn't show what is only staged.
  virtual Result<Inventory> inventory() = 0;
  /// Changes nothing yet. Detaches come before attaches.
  virtual Status stage(const Change& change) = 0;
  /// Carries out what is staged, and forgets it. It never takes a device from a holder that the
  /// change doesn't name. After a failure, any part may have been done: the inventory tells.
  virtual Status commit() = 0;
  /// Drops what is staged, also by a process that has died.
  virtual Status abort() = 0;

  /// In place of a detach, for a device that is gone: it is free if it comes back.
  virtual Status forget(const std::string& /*device*/) { return {}; }
  /// Does what a commit must leave out, since it couldn't be undone. A holder that `exists` may yet
  /// get devices back. What fails is tried again at the next call.
  virtual void settle(const std::function<bool(const std::string& holder)>& /*exists*/) {}
};

}  // namespace perdure::fabric
