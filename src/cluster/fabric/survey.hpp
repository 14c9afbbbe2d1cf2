#pragma once

#include "cluster/fabric/state.hpp"

namespace perdure::fabric {

/// The edit that makes the records of one fabric agree with its hardware, which is the truth. It
/// passes over blocks that an operation has claimed.
Edit survey(const State& state, const std::string& fabric, const Inventory& inventory);

/// The service's id for a fabric's device, zone, enclosure or domain.
std::string id_within(const std::string& fabric, std::string_view name);

}  // namespace perdure::fabric
