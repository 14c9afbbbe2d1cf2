#pragma once

// What the service is given to reach other programs, and the advisor.

#include "cluster/redfish/service.hpp"

namespace perdure::cli {

/// Either program may be "". With neither, so is the function.
Result<std::function<Status(const fabric::HookCall&)>> make_hook(const std::string& before_detach,
                                                                 const std::string& after_attach,
                                                                 Duration limit);

Result<fabric::Names> ask_program(const fabric::Names& command, bool must_succeed);

/// `link` is "LATENCY,BANDWIDTH[,LOAD]".
Result<fabric::Advisor> make_advisor(const std::string& folder, const std::string& link);

}  // namespace perdure::cli
