#pragma once

#include <memory>

#include "cluster/jobs/workload.hpp"
#include "jobs/criu.hpp"

namespace perdure::cli {

/// An unmodified command, whose process images are the versions of the series `name`. A launch goes
/// on from the newest.
Result<std::unique_ptr<jobs::Workload>> make_imaged_workload(Criu criu, const std::string& name,
                                                             std::vector<std::string> command);

}  // namespace perdure::cli
