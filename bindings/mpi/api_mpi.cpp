#include <perdure/perdure_mpi.h>

#include "c/status_code.hpp"
#include "mpi/mpi_group.hpp"

perdure_status perdure_open_mpi(const char* name, MPI_Comm communicator,
                                const perdure_options* options,
                                perdure_checkpointer** checkpointer) {
  if (checkpointer != nullptr) *checkpointer = nullptr;
  const auto group =
      perdure::without_exceptions([&] { return perdure::make_mpi_group(communicator); });
  if (!group.ok()) {
    return perdure_fail(perdure::status_code(group.error().kind), group.error().message.c_str());
  }
  return perdure_open_group(name, &*group, options, checkpointer);
}

perdure_status perdure_open_mpi_fortran(const char* name, int communicator,
                                        const perdure_options* options,
                                        perdure_checkpointer** checkpointer) {
  // Converting a handle while MPI isn't running would abort the process.
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  const bool is_running = initialized != 0 && finalized == 0;
  return perdure_open_mpi(name, is_running ? MPI_Comm_f2c(communicator) : MPI_COMM_NULL, options,
                          checkpointer);
}
