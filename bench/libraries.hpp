#pragma once

// One program runs on either libveloc-client.so, whichever the loader finds first.

#include <cstdint>
#include <map>
#include <string>

#include "base/result.hpp"
#include "plan.hpp"

namespace perdure::bench {

enum class Library : std::uint8_t { perdure, veloc, veloc_with_checksums };

/// Takes the variables that name a store out of this process's environment, so that the benchmark
/// can't write to the user's own, and gives it a daemon of its own. Other settings still apply.
void isolate_environment();

/// Fails unless the plan's peer is an installed VeloC that can be run.
Status check_peer(const Plan& plan);

/// VeloC has one back end for each user, which keeps the settings that it started with. One that
/// is running belongs to someone else's job, and can be neither used nor stopped.
Status check_peer_is_idle();

/// The variables that make a program load that library.
std::map<std::string, std::string> variables_for(const Plan& plan, Library library);

/// Fails unless `path` is that library.
Status check_loaded_library(const Plan& plan, Library library, const std::string& path);

}  // namespace perdure::bench
