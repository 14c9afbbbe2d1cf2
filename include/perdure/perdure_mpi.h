/* Perdure for MPI programs. Link libperdure-mpi as well as libperdure. */
#ifndef PERDURE_PERDURE_MPI_H
#define PERDURE_PERDURE_MPI_H

#include <mpi.h>
#include <perdure/perdure.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Collective. As perdure_open, for the ranks of `communicator`. Perdure talks over a duplicate of
 * it, and only from the thread that calls Perdure. Close before MPI_Finalize; after it, only
 * perdure_release works. */
PERDURE_API perdure_status perdure_open_mpi(const char* name, MPI_Comm communicator,
                                            const perdure_options* options,
                                            perdure_checkpointer** checkpointer);
/* The same for a communicator's Fortran handle. */
PERDURE_API perdure_status perdure_open_mpi_fortran(const char* name, int communicator,
                                                    const perdure_options* options,
                                                    perdure_checkpointer** checkpointer);

#ifdef __cplusplus
}
#endif

#endif
