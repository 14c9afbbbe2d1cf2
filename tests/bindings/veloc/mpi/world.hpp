#pragma once

#include <mpi.h>

#include "../workspace.hpp"

namespace perdure::drop_in_test {

inline int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

/// Collective. Runs `action` on rank 0, while the others do nothing.
template <class Action>
void on_first_rank(const Action& action) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (world_rank() == 0) {
    EXPECT_NO_THROW(action());
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

/// Collective. One workspace for all ranks, which run on one host.
inline Workspace shared_workspace() {
  Workspace place = world_rank() == 0 ? Workspace::create() : Workspace{};
  for (fs::path* path : {&place.disk, &place.memory}) {
    std::string text = *path;
    text.resize(4096);
    MPI_Bcast(text.data(), static_cast<int>(text.size()), MPI_CHAR, 0, MPI_COMM_WORLD);
    *path = text.substr(0, text.find('\0'));
  }
  return place;
}

}  // namespace perdure::drop_in_test
