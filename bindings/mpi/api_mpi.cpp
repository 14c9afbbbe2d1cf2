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
