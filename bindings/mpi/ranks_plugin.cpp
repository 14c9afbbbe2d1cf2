#include "mpi/ranks_plugin.hpp"

#include "mpi/mpi_group.hpp"

namespace perdure {
namespace {

const char* join_world(perdure_group* group) {
  int provided = 0;
  if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS) {
    return "MPI_Init_thread failed";
  }
  static const Result<perdure_group> world = make_mpi_group(MPI_COMM_WORLD);
  if (!world.ok()) return world.error().message.c_str();
  *group = *world;
  return nullptr;
}

void leave_world() {
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}

void abort_world(int status) { MPI_Abort(MPI_COMM_WORLD, status); }

}  // namespace
}  // namespace perdure

extern "C" [[gnu::visibility("default")]] const perdure::RanksPlugin perdure_ranks_1{
    perdure::join_world, perdure::leave_world, perdure::abort_world};
