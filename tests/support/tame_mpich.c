/* Linked into a test program, this takes the place of two functions of UCX, which MPICH uses. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stdint.h>

/* MPICH's ranks spin while they wait, which makes a test with more ranks than cores crawl. This has
 * them give way whenever a poll finds nothing. */
__attribute__((visibility("default"))) unsigned ucp_worker_progress(void* worker) {
  static _Thread_local unsigned (*progress)(void*);
  if (!progress) *(void**)&progress = dlsym(RTLD_NEXT, "ucp_worker_progress");
  const unsigned events = progress(worker);
  if (events == 0) sched_yield();
  return events;
}

/* UCX tells hosts apart by their boot ids, and would join those in namespaces by TCP: over the
 * links that tests cut, and where MPICH 4.0 can hang in MPI_Finalize. With one id, it uses shared
 * memory. Perdure's own use of UCX stays on TCP, since it names its transport. */
__attribute__((visibility("default"))) uint64_t ucs_get_system_id(void) { return 1; }
