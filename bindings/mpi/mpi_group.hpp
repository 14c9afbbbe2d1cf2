#pragma once

#include <mpi.h>
#include <perdure/group.h>

#include "base/result.hpp"

namespace perdure {

/// Collective. Callbacks over a duplicate of `communicator`, which their `release` frees. After
/// MPI_Finalize they fail with a message, and releasing them is still safe.
Result<perdure_group> make_mpi_group(MPI_Comm communicator);

}  // namespace perdure
