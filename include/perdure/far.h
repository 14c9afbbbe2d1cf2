/* Far regions: ordinary memory, of which only a cache is local and the rest lies in pools.
 *
 * A region starts as zeros and goes with its process. Any threads may use it, and make any of the
 * calls below, at once. For URLs and the secret, see pool.h.
 *
 * - Without privilege, a system call that meets a page that isn't mapped stops short, or fails with
 *   EFAULT. Pin the range around the call. Memory that a device reads or writes must be pinned too.
 * - If a page can't be had, the cause is logged, `on_failure` is called, and the thread that wanted
 *   it gets SIGBUS, as with a mapped file. It never sees zeros or damaged bytes.
 * - The child of a fork gets SIGSEGV from the memory, and may only close its handle.
 *
 * PERDURE_FAR_LOCAL overrides the program's local shares: "0.25" for all regions, or by name, as in
 * "grid=0.25,index=1,*=0.5". A share of 1 is plain memory, which needs no pool.
 *
 * PERDURE_FAR_REPORT names a file to which each region appends a line of JSON when it is closed, or
 * at exit. It has "name", "pid", every field of perdure_far_statistics but `struct_size`, and
 * "refaults": 32 counts that add up to `pages_fetched`. Count i is of the fetches that about
 * (i + 1) / 32 of the region's size in further cache would have saved, and i / 32 would not. */
#ifndef PERDURE_FAR_H
#define PERDURE_FAR_H

#include <perdure/status.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct perdure_far perdure_far;

typedef struct perdure_far_options {
  size_t struct_size;
  const char* url;    /* With NULL or "", it is in PERDURE_POOL. */
  double local_share; /* The cache, as a share of the size, from 0 to 1. It is at least 16 pages. */
  size_t local_bytes; /* Unless it is 0, this replaces `local_share`. */
  size_t page_size;   /* A power of two up to 16 MiB; 0 for the system's, which is the least. */
  size_t prefetch_bytes; /* The most that is read ahead of a scan; 0 for nothing. */
  /* Optional. Called once, on a thread of Perdure's, before the first SIGBUS. It may end the
   * process, even with exit, but must not otherwise touch the region or close it. */
  void (*on_failure)(void* context, perdure_status status, const char* message);
  void* context;
} perdure_far_options;

#define PERDURE_FAR_OPTIONS_INIT \
  { sizeof(perdure_far_options), NULL, 0.25, 0, 0, 4194304, NULL, NULL }

/* Makes a region of `size` bytes, and reserves all of it in the pools. `name` is of 1 to 127
 * letters, digits, '_', '.' and '-', and need not be unique. `options` may be NULL. A region that
 * fits into its cache is plain memory, on which the calls below do the same, or nothing. */
PERDURE_API perdure_status perdure_far_open(const char* name, size_t size,
                                            const perdure_far_options* options,
                                            perdure_far** region);
/* Accepts NULL. Nothing may use the memory any more. */
PERDURE_API void perdure_far_close(perdure_far* region);

/* It stays the same, and is aligned to the system's page. */
PERDURE_API void* perdure_far_data(const perdure_far* region);
PERDURE_API size_t perdure_far_size(const perdure_far* region);

/* Fetches the pages of a range, and keeps them mapped until they are unpinned as often. It returns
 * an error where an access would get SIGBUS. Pinned pages count towards the cache, and
 * PERDURE_ERROR_NO_SPACE says that they wouldn't leave 16 pages of it. */
PERDURE_API perdure_status perdure_far_pin(perdure_far* region, size_t offset, size_t size);
PERDURE_API perdure_status perdure_far_unpin(perdure_far* region, size_t offset, size_t size);

typedef int32_t perdure_far_advice;
enum {
  /* How a range is used from now on. */
  PERDURE_FAR_NORMAL = 0,     /* Scans are noticed, and read ahead of. */
  PERDURE_FAR_RANDOM = 1,     /* Nothing is read ahead. */
  PERDURE_FAR_SEQUENTIAL = 2, /* Any miss starts a scan. */
  /* What to do with it now. */
  PERDURE_FAR_PREFETCH = 3, /* Fetch it in the background, up to half of the cache. */
  PERDURE_FAR_PAGE_OUT = 4, /* Write back and drop the pages that aren't pinned, and wait. */
  PERDURE_FAR_DISCARD = 5   /* Make it zeros. Whole pages then need no fetch or write-back. */
};

PERDURE_API perdure_status perdure_far_advise(perdure_far* region, size_t offset, size_t size,
                                              perdure_far_advice advice);

/* Fails, with the cause, once a page could not be fetched or written back. */
PERDURE_API perdure_status perdure_far_check(perdure_far* region);

/* Counts are since the open. Those of plain memory are 0, but for `pages_touched`. */
typedef struct perdure_far_statistics {
  size_t struct_size;
  uint64_t size;
  uint64_t page_size;
  uint64_t local_bytes;       /* The cache. It is `size` for plain memory. */
  uint64_t resident_bytes;    /* What is in it now. */
  uint64_t pinned_bytes;      /* Of those. */
  uint64_t pages_touched;     /* Distinct pages that have been local. */
  uint64_t remote_faults;     /* Accesses that waited for the pools. */
  uint64_t sequential_faults; /* Of those, the ones that went on with a scan. */
  uint64_t local_faults;      /* Accesses to pages that were new, or local but not mapped. */
  uint64_t pages_fetched;
  uint64_t pages_prefetched; /* Of those, the ones that nothing had asked for yet. */
  uint64_t pages_evicted;
  uint64_t pages_written; /* Of those, the ones that had changed. */
  uint64_t reads;         /* Round trips that fetched. */
  uint64_t writes;        /* Round trips that wrote back. */
  uint64_t bytes_read;
  uint64_t bytes_written;
  double stalled_seconds;  /* From learning of each fault to serving it, summed over threads. */
  double lifetime_seconds; /* Since the open. */
} perdure_far_statistics;

#define PERDURE_FAR_STATISTICS_INIT \
  { sizeof(perdure_far_statistics), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 }

/* `statistics` starts from PERDURE_FAR_STATISTICS_INIT. */
PERDURE_API perdure_status perdure_far_get_statistics(perdure_far* region,
                                                      perdure_far_statistics* statistics);

#ifdef __cplusplus
}
#endif

#endif
