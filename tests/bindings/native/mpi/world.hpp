#pragma once

#include <mpi.h>

#include "store_fixture.hpp"

namespace perdure::test {

inline int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

inline std::string make_shared_folder(const std::string& parent) {
  std::string path = world_rank() == 0 ? make_folder(parent) : "";
  auto length = static_cast<int>(path.size());
  MPI_Bcast(&length, 1, MPI_INT, 0, MPI_COMM_WORLD);
  path.resize(static_cast<std::size_t>(length));
  MPI_Bcast(path.data(), length, MPI_CHAR, 0, MPI_COMM_WORLD);
  return path;
}

/// An empty store that all ranks use. Making and destroying it are collective.
class SharedStore {
 public:
  explicit SharedStore(const char* mode) { use_store(folder, staging, mode); }
  SharedStore(const SharedStore&) = delete;
  SharedStore& operator=(const SharedStore&) = delete;
  ~SharedStore() {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank != 0) return;
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
    std::filesystem::remove_all(staging, ignored);
  }

  const int rank = world_rank();
  const std::string folder = make_shared_folder(std::filesystem::temp_directory_path());
  const std::string staging = make_shared_folder("/dev/shm");
};

}  // namespace perdure::test
