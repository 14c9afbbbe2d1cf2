#pragma once

#include <cstdint>
#include <optional>

#include "base/file_system.hpp"
#include "base/host.hpp"

namespace perdure {

/// What the settings allow a node's staging, before asking whether the memory is there. A scratch
/// in RAM with no tier below it is the only home of the versions, so by default it has no cap.
std::uint64_t configured_staging(std::optional<std::uint64_t> staging_size, bool is_only_tier,
                                 const MemoryFacts& memory);

/// How much more a node's staging can take now. It leaves some shared memory for MPI, and some of
/// the job's memory for the application.
std::uint64_t obtainable_staging(const VolumeFacts& shared_memory, const MemoryFacts& memory);

}  // namespace perdure
