/* VeloC's C API, served by Perdure. Link with -lveloc-client.
 *
 * Unless stated otherwise, a function returns VELOC_SUCCESS, or prints the reason on standard
 * error and returns VELOC_FAILURE. After VELOC_Init, all ranks take the same checkpoints in the
 * same order, though none waits for another to do so. Calls from several threads take turns.
 */
#ifndef PERDURE_VELOC_H
#define PERDURE_VELOC_H

#include <mpi.h>
#include <string.h> /* Programs written for VeloC count on getting this from here. */

#include "veloc/defs.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Starting and ending */

/* Collective. `cfg_file` may be empty or null, which leaves the settings to the environment.
 * Does nothing if the library is initialized already. */
PERDURE_VELOC_API int VELOC_Init(MPI_Comm comm, const char* cfg_file);
/* The same for a process on its own, which needs no MPI_Init. Each id has its own versions. */
PERDURE_VELOC_API int VELOC_Init_single(unsigned int id, const char* cfg_file);
/* Collective. If `drain` isn't 0, waits for the flushes and returns their status. */
PERDURE_VELOC_API int VELOC_Finalize(int drain);

/* Regions */

/* Makes `count` elements of `base_size` bytes part of every later checkpoint, in place of whatever
 * had that id. `ptr` may be null if the region is empty. */
PERDURE_VELOC_API int VELOC_Mem_protect(int id, void* ptr, size_t count, size_t base_size);
PERDURE_VELOC_API int VELOC_Mem_unprotect(int id);
PERDURE_VELOC_API int VELOC_Mem_clear(void);

/* The same for the checkpoints called `name` alone. While they have regions of their own, they
 * don't use those of VELOC_Mem_protect. */
PERDURE_VELOC_API int VELOC_Region_protect(int id, void* ptr, size_t count, size_t base_size,
                                           const char* name);
PERDURE_VELOC_API int VELOC_Region_unprotect(int id, const char* name);
PERDURE_VELOC_API int VELOC_Region_clear(const char* name);

/* Checkpoints */

/* Wait, begin, mem and end in one. If the wait finds that an earlier checkpoint failed, this one
 * is still taken, and the result is VELOC_FAILURE. */
PERDURE_VELOC_API int VELOC_Checkpoint(const char* name, int version);
/* `name` has 1 to 127 letters, digits, '_', '.' or '-'. Writing a version again replaces it. */
PERDURE_VELOC_API int VELOC_Checkpoint_begin(const char* name, int version);
/* Copies the protected regions, which may be changed as soon as it returns. */
PERDURE_VELOC_API int VELOC_Checkpoint_mem(void);
/* The same for the regions that `mode`, a VELOC_CKPT_ constant, and `ids` select. */
PERDURE_VELOC_API int VELOC_Checkpoint_selective(int mode, const int* ids, int id_count);
/* The version is published only if, on every rank, `success` isn't 0 and all that was to go into
 * it did. */
PERDURE_VELOC_API int VELOC_Checkpoint_end(int success);
/* Waits for this rank's flushes, and returns and clears their status. */
PERDURE_VELOC_API int VELOC_Checkpoint_wait(void);
/* 1 if this rank has no flush in progress, 0 if it has, or VELOC_FAILURE. */
PERDURE_VELOC_API int VELOC_Checkpoint_finished(void);

/* Restarts */

/* Collective. The highest version at or below `limit` (0: no limit) that every rank can restore.
 * -2 if there is none, and VELOC_FAILURE if that can't be told. */
PERDURE_VELOC_API int VELOC_Restart_test(const char* name, int limit);
/* Collective. Begin, recover and end in one. Fails on all ranks if it fails on one. */
PERDURE_VELOC_API int VELOC_Restart(const char* name, int version);
/* Collective. Opens exactly that version. */
PERDURE_VELOC_API int VELOC_Restart_begin(const char* name, int version);
/* The bytes stored under `id`: 0 if there are none, VELOC_FAILURE if an int can't hold them. */
PERDURE_VELOC_API int VELOC_Recover_size(int id);
/* Fills the protected regions. Each stored region must be protected, with room for its bytes. */
PERDURE_VELOC_API int VELOC_Recover_mem(void);
/* The same for the stored regions that `mode`, a VELOC_RECOVER_ constant, and `ids` select. */
PERDURE_VELOC_API int VELOC_Recover_selective(int mode, const int* ids, int id_count);
/* Every rank calls it. With 0 on any rank, VELOC_Restart_test passes over the version from then on.
 */
PERDURE_VELOC_API int VELOC_Restart_end(int success);

/* Files */

/* Between begin and end, puts in `routed` (VELOC_MAX_NAME bytes) the path to use in place of
 * `original`. In a checkpoint the file written there is stored, and copied to `original` once the
 * version is complete. In a restart the stored file is there to be read, until the next restart,
 * checkpoint or VELOC_Finalize. */
PERDURE_VELOC_API int VELOC_Route_file(const char* original, char* routed);

/* Deletes this rank's versions of `name` from scratch. The persistent ones stay. */
PERDURE_VELOC_API int VELOC_Cleanup(const char* name);

#ifdef __cplusplus
}
#endif

#endif
