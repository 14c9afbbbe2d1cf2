#pragma once

#include "cluster/fabric/planner.hpp"
#include "cluster/redfish/fields.hpp"
#include "cluster/redfish/service.hpp"

namespace perdure::fabric {

/// A ComputerSystem as a client asks for one: specific, constrained or both. It raises `patience`
/// to how long the request will wait. Faults go to `fields`.
Order read_system_request(Fields& fields, const Advisor& advisor, Duration& patience);

/// An element of Oem/Perdure/Needs.
Need read_need(Fields& fields);

/// Those of Perdure's own properties that can be changed later.
void read_profile(Fields& own, Profile& profile);

}  // namespace perdure::fabric
