/* The ranks of a job, as callbacks. perdure_mpi.h supplies them for MPI; fill them in yourself to
 * run Perdure over another transport. */
#ifndef PERDURE_GROUP_H
#define PERDURE_GROUP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t perdure_reduce;
enum { PERDURE_REDUCE_MINIMUM = 0, PERDURE_REDUCE_BITWISE_AND = 1 };

/* Every rank gets the same calls in the same order, on the thread that called Perdure. A callback
 * returns NULL on success, or else a message that stays valid until the next callback.
 *
 * Start from PERDURE_GROUP_INIT: later releases add optional fields at the end. */
typedef struct perdure_group {
  size_t struct_size;
  void* context;
  uint32_t rank;
  uint32_t size;

  /* Starts reducing a copy of `values`, element by element over all ranks, without waiting for
   * them. Several reductions may be in progress at once, and other calls may come meanwhile. */
  const char* (*start_reduce)(void* context, const uint64_t* values, size_t count,
                              perdure_reduce operation, void** request);
  /* If the reduction has finished, which with `block` it has on return, fills `results` and sets
   * `*finished` to 1. It is not called again for that request. */
  const char* (*poll_reduce)(void* context, void* request, int block, uint64_t* results,
                             int* finished);
  /* Called once for each request. It must not wait for one that hasn't finished. */
  void (*release_reduce)(void* context, void* request);
  const char* (*broadcast)(void* context, void* bytes, size_t count, uint32_t root);
  /* This rank's place among the ranks on its host that pass the same `key`, and their number. */
  const char* (*neighbours)(void* context, uint64_t key, uint32_t* rank, uint32_t* size);
  /* Rank 0 gets each rank's `count` bytes in `all`, one after another, and has their numbers in
   * `counts`. On other ranks those two mean nothing. The total is below 2 GiB. */
  const char* (*gather)(void* context, const void* bytes, size_t count, void* all,
                        const size_t* counts);
  /* The reverse. */
  const char* (*scatter)(void* context, void* bytes, size_t count, const void* all,
                         const size_t* counts);
  /* Optional: the last call. It must not wait for other ranks. */
  void (*release)(void* context);
} perdure_group;

#define PERDURE_GROUP_INIT \
  { sizeof(perdure_group), NULL, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL }

#ifdef __cplusplus
}
#endif

#endif
