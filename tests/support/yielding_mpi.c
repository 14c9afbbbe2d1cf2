/* MPICH's ranks spin while they wait, which makes a test with more ranks than cores crawl. Linked
 * into a program, this has them give way whenever a poll of UCX finds nothing. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>

__attribute__((visibility("default"))) unsigned ucp_worker_progress(void* worker) {
  static _Thread_local unsigned (*progress)(void*);
  if (!progress) *(void**)&progress = dlsym(RTLD_NEXT, "ucp_worker_progress");
  const unsigned events = progress(worker);
  if (events == 0) sched_yield();
  return events;
}
