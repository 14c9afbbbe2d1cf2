#pragma once

// Lets a Checkpointer be opened with an MPI_Comm. Link libperdure-mpi as well as libperdure.

#include <perdure/perdure_mpi.h>

#include <perdure/checkpointer.hpp>

namespace perdure {
inline namespace v1 {
namespace detail {

template <>
struct Opener<MPI_Comm> {
  static perdure_status open(const char* name, MPI_Comm communicator,
                             const perdure_options* options, perdure_checkpointer** checkpointer) {
    return perdure_open_mpi(name, communicator, options, checkpointer);
  }
};

}  // namespace detail
}  // namespace v1
}  // namespace perdure
