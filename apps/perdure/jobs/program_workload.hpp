#pragma once

#include <memory>

#include "cluster/jobs/workload.hpp"
#include "jobs/system_link.hpp"

namespace perdure::cli {

/// A command whose programs save themselves, through the library. It shares this process's streams.
std::unique_ptr<jobs::Workload> make_program_workload(std::vector<std::string> command,
                                                      SystemLink* system);

}  // namespace perdure::cli
