#pragma once

#include "cluster/fabric/composer.hpp"

namespace perdure::fabric {

/// With a fabric's name, the kind of its driver's records in the ledger.
inline constexpr const char* notes_kind = "driver ";

/// What the service lends a driver.
struct DriverContext {
  std::string folder;  ///< Of its state.
  Ledger* ledger = nullptr;
  /// The lines that a program prints, however it ends. `not_found` if it isn't on PATH.
  std::function<Result<Names>(const Names& command)> ask;
};

/// From "TYPE" or "TYPE:KEY=VALUE,...". It doesn't talk to the fabric yet.
Result<Fabric> make_fabric(const std::string& description, const DriverContext& context);

/// Has something happen to a simulated block, named as the service does: "fail", "repair",
/// "cut-path" or "unplug".
Status simulate_fault(const std::string& folder, const std::string& block, const std::string& what);

}  // namespace perdure::fabric
