/* Preloaded into a test's own job, it uses MPI's profiling interface to print each broadcast of 32
 * bytes, in hexadecimal, to the file that PERDURE_TEST_BROADCASTS names. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* NOLINTNEXTLINE(readability-identifier-naming) */
int MPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  const int code = PMPI_Bcast(buffer, count, datatype, root, comm);
  const char* path = getenv("PERDURE_TEST_BROADCASTS");
  FILE* notes = path != NULL && count == 32 && datatype == MPI_BYTE ? fopen(path, "a") : NULL;
  if (notes == NULL) return code;
  for (int at = 0; at < count; ++at) fprintf(notes, "%02x", ((unsigned char*)buffer)[at]);
  fputc('\n', notes);
  fclose(notes);
  return code;
}
