/* On three ranks. Rank 0 receives from any source in every way that there is, first with statuses
 * and then without. Each message holds its sender's rank, which rank 0 prints. */
#include <mpi.h>
#include <stdio.h>

enum { ways = 16 };

/* Completes two receives and the null request between them. */
static void complete(int way, MPI_Request* requests, MPI_Status* one, MPI_Status* several) {
  int flag = 0, index = 0, count = 0, indices[3];
  while (requests[0] != MPI_REQUEST_NULL || requests[2] != MPI_REQUEST_NULL) {
    MPI_Request* first = &requests[requests[0] != MPI_REQUEST_NULL ? 0 : 2];
    if (way == 0) MPI_Wait(first, one);
    if (way == 1) MPI_Test(first, &flag, one);
    if (way == 2) MPI_Waitany(3, requests, &index, one);
    if (way == 3) MPI_Testany(3, requests, &index, &flag, one);
    if (way == 4) MPI_Waitall(3, requests, several);
    if (way == 5) MPI_Testall(3, requests, &flag, several);
    if (way == 6) MPI_Waitsome(3, requests, &count, indices, several);
    if (way == 7) MPI_Testsome(3, requests, &count, indices, several);
  }
}

static void receive_two(int way, int tag, MPI_Comm comm, MPI_Status* one, MPI_Status* several) {
  const int any = MPI_ANY_SOURCE;
  int values[2] = {0, 0}, flag = 0;
  MPI_Message message;
  MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  for (int at = 0; at < 2; ++at) {
    int* value = &values[at];
    if (way < 8) MPI_Irecv(value, 1, MPI_INT, any, tag, comm, &requests[2 * at]);
    if (way == 8 || way == 9) MPI_Recv(value, 1, MPI_INT, any, tag, comm, one);
    if (way == 10) {
      MPI_Sendrecv(&flag, 1, MPI_INT, MPI_PROC_NULL, 0, value, 1, MPI_INT, any, tag, comm, one);
    }
    if (way == 11) MPI_Sendrecv_replace(value, 1, MPI_INT, MPI_PROC_NULL, 0, any, tag, comm, one);
    if (way == 12) MPI_Mprobe(any, tag, comm, &message, one);
    for (flag = 0; way == 13 && !flag;) MPI_Improbe(any, tag, comm, &flag, &message, one);
    if (way == 12 || way == 13) MPI_Mrecv(value, 1, MPI_INT, &message, one);
    if (way >= 14) {
      MPI_Status probed;
      if (way == 14) MPI_Probe(any, tag, comm, &probed);
      for (flag = 0; way == 15 && !flag;) MPI_Iprobe(any, tag, comm, &flag, &probed);
      MPI_Recv(value, 1, MPI_INT, probed.MPI_SOURCE, tag, comm, one);
    }
  }
  if (way < 8) complete(way, requests, one, several);
  printf("%d %d %d\n", way, values[0], values[1]);
}

int main(void) {
  int rank = 0;
  MPI_Comm shifted;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  /* In this one, the world's ranks 0, 1 and 2 are 1, 2 and 0. */
  MPI_Comm_split(MPI_COMM_WORLD, 0, (rank + 1) % 3, &shifted);
  for (int tag = 0; tag < 2 * ways; ++tag) {
    const int is_shifted = tag % 2 != tag / ways;
    MPI_Comm comm = is_shifted ? shifted : MPI_COMM_WORLD;
    MPI_Status statuses[3];
    if (rank != 0) {
      MPI_Send(&rank, 1, MPI_INT, is_shifted ? 1 : 0, tag, comm);
    } else if (tag < ways) {
      receive_two(tag, tag, comm, statuses, statuses);
    } else {
      receive_two(tag - ways, tag, comm, MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE);
    }
  }
  /* This matches nothing. */
  MPI_Request request;
  MPI_Irecv(&rank, 1, MPI_INT, MPI_ANY_SOURCE, 999, MPI_COMM_WORLD, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Comm_free(&shifted);
  MPI_Finalize();
  return fflush(stdout);
}
