/* Heaps in a chosen class of this machine's memory, which can move to another class in place.
 *
 * The classes are "local", "remote" (another socket's), "hbm", "cxl", "nvm" and "gpu". Farther ones
 * of a kind are "remote2" and so on. They are as seen from the processors that the calling thread
 * may run on. Where a class is asked for, a list such as "hbm,local" means the first that is there.
 */
#ifndef PERDURE_HEAP_H
#define PERDURE_HEAP_H

#include <perdure/status.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A figure that the firmware doesn't give is 0. Later releases may add fields at the end. */
typedef struct perdure_memory_class {
  size_t struct_size;
  const char* name;
  const uint32_t* nodes; /* The kernel's numbers of its NUMA nodes. */
  size_t node_count;
  uint64_t bytes;
  uint64_t latency_ns;
  uint64_t bytes_per_second;
  uint64_t distance; /* The kernel's, by which a processor's own node is 10 away. */
} perdure_memory_class;

/* Calls `visit` for "local" and then for the others, nearest first, until it returns another status
 * than PERDURE_OK. That is then returned. What it is given lasts for that call. */
PERDURE_API perdure_status perdure_memory_classes(
    perdure_status (*visit)(void* context, const perdure_memory_class* found), void* context);

/* Any threads may use one at once. It shares no page with another. */
typedef struct perdure_heap perdure_heap;

enum {
  /* Take no memory from another class, even if the kernel must then swap or kill a process. */
  PERDURE_HEAP_STRICT = 1
};

/* PERDURE_ERROR_NOT_FOUND if there is none of those classes. */
PERDURE_API perdure_status perdure_heap_open(const char* memory_class, uint32_t flags,
                                             perdure_heap** heap);
/* Frees all that was allocated from it. Accepts NULL. */
PERDURE_API void perdure_heap_close(perdure_heap* heap);

/* `alignment` is a power of two up to 2 MiB, or 0 for that of malloc. */
PERDURE_API perdure_status perdure_heap_allocate(perdure_heap* heap, size_t size, size_t alignment,
                                                 void** block);
/* `block` is NULL, or came from this heap. */
PERDURE_API void perdure_heap_free(perdure_heap* heap, void* block);

/* Moves all of the heap. Addresses stay, and other threads may go on using them. After
 * PERDURE_ERROR_BUSY some pages are left behind, but the heap is in the new class. */
PERDURE_API perdure_status perdure_heap_migrate(perdure_heap* heap, const char* memory_class);

/* The name of the class that it is in, which lasts as long as the heap. NULL after an error. */
PERDURE_API const char* perdure_heap_class(perdure_heap* heap);
/* Asks the kernel how many of its bytes are in memory, and how many of those are in its class.
 * Either pointer may be NULL. */
PERDURE_API perdure_status perdure_heap_residence(perdure_heap* heap, uint64_t* resident_bytes,
                                                  uint64_t* placed_bytes);

#ifdef __cplusplus
}
#endif

#endif
