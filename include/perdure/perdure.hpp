#pragma once

// Perdure's C++17 API, a header-only wrapper of perdure.h:
//
//     perdure::Checkpointer heat{"heat", MPI_COMM_WORLD};  // no communicator: one process
//     heat.protect("step", step);
//     heat.protect("grid", grid);
//     heat.restore();
//     while (step < steps) {
//       compute(grid);
//       ++step;
//       if (heat.due()) heat.checkpoint(step);
//       if (heat.should_stop()) return heat.suspend(step);
//     }
//     heat.close();

#include <perdure/checkpointer.hpp>

// The CMake target perdure::mpi defines the first, and mpi.h the second.
#if defined(PERDURE_WITH_MPI) || defined(MPI_VERSION)
#include <perdure/perdure_mpi.hpp>
#endif
