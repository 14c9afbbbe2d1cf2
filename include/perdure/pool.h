/* Objects in the memory of other nodes, and data that one process publishes for others.
 *
 * A URL is "pool://host:port/name", or "pool://a:port,b:port,c:port/name" for data that survives
 * the loss of a pool. The secret is in PERDURE_POOL_TOKEN. A key is such as "a/b/c". */
#ifndef PERDURE_POOL_H
#define PERDURE_POOL_H

#include <perdure/status.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Objects ---- */

/* Any threads may use one at once. */
typedef struct perdure_pool perdure_pool;

/* With NULL or "", the URL is in PERDURE_POOL. */
PERDURE_API perdure_status perdure_pool_open(const char* url, perdure_pool** pool);
/* Accepts NULL. The objects stay in the pools, and what was opened through it stays open. */
PERDURE_API void perdure_pool_close(perdure_pool* pool);

/* Makes or replaces an object, whole. */
PERDURE_API perdure_status perdure_pool_put(perdure_pool* pool, const char* key, const void* data,
                                            size_t size);
/* Succeeds if there is none. */
PERDURE_API perdure_status perdure_pool_remove(perdure_pool* pool, const char* key);
/* Calls `visit` for what is directly in `folder` ("" is the top), by name, until it returns another
 * status than PERDURE_OK. That is then returned. The name of a folder ends in a slash. */
PERDURE_API perdure_status perdure_pool_list(
    perdure_pool* pool, const char* folder,
    perdure_status (*visit)(void* context, const char* name, uint64_t size), void* context);

/* An open object stays as it is, even if it is replaced or removed. Any threads may read it. */
typedef struct perdure_object perdure_object;

/* PERDURE_ERROR_NOT_FOUND if there is none. `size` may be NULL. */
PERDURE_API perdure_status perdure_object_open(perdure_pool* pool, const char* key,
                                               perdure_object** object, uint64_t* size);
/* Every byte is checked, in blocks of 16 KiB. */
PERDURE_API perdure_status perdure_object_read(perdure_object* object, uint64_t offset,
                                               void* buffer, size_t size);
/* Accepts NULL. */
PERDURE_API void perdure_object_close(perdure_object* object);

/* ---- Sharing: one writer, any readers. One thread uses a handle at a time. ---- */

typedef struct perdure_publisher perdure_publisher;

/* Becomes the one writer of `key`. PERDURE_ERROR_BUSY while another holds its lease on it. */
PERDURE_API perdure_status perdure_publisher_open(perdure_pool* pool, const char* key,
                                                  perdure_publisher** publisher);
/* Replaces the data, whole. Versions count from 1, and go on from an earlier writer's unless the
 * key was removed. Once this writer's lease has lapsed, it fails for good with
 * PERDURE_ERROR_DENIED. `version` may be NULL. */
PERDURE_API perdure_status perdure_publish(perdure_publisher* publisher, const void* data,
                                           size_t size, uint64_t* version);
/* Accepts NULL. The last version stays, as an object. */
PERDURE_API void perdure_publisher_close(perdure_publisher* publisher);

/* How old a reader's copy may be. It is kept if it is within either bound, so zeros ask for the
 * latest. */
typedef struct perdure_staleness {
  size_t struct_size;
  uint64_t versions; /* How many versions behind the latest. It costs a small round trip. */
  double age; /* How many seconds ago it was still the latest. Within that, no pool is asked. */
  uint64_t at_least; /* Whatever the bounds, wait for this version or a later one, */
  double wait;       /* for so many seconds at most; 0 for the URL's `timeout`. */
} perdure_staleness;

#define PERDURE_STALENESS_INIT \
  { sizeof(perdure_staleness), 0, 0, 0, 0 }

typedef struct perdure_subscriber perdure_subscriber;

PERDURE_API perdure_status perdure_subscriber_open(perdure_pool* pool, const char* key,
                                                   perdure_subscriber** subscriber);
/* Gives one whole version, checked, and never an earlier one than before. `*data` is aligned for
 * any type, and lasts until the next read that succeeds. `staleness` and `version` may be NULL.
 * PERDURE_ERROR_NOT_FOUND if nothing has been published. */
PERDURE_API perdure_status perdure_subscriber_read(perdure_subscriber* subscriber,
                                                   const perdure_staleness* staleness,
                                                   const void** data, size_t* size,
                                                   uint64_t* version);
/* Accepts NULL. */
PERDURE_API void perdure_subscriber_close(perdure_subscriber* subscriber);

#ifdef __cplusplus
}
#endif

#endif
