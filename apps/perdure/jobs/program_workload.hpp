#pragma once

#include <memory>

#include "cluster/jobs/workload.hpp"

namespace perdure::cli {

/// A command whose programs save themselves, through the library. It shares this process's streams.
std::unique_ptr<jobs::Workload> make_program_workload(std::vector<std::string> command);

}  // namespace perdure::cli
