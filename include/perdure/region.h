/* How an application describes its regions.
 *
 * Start each struct from its _INIT macro. That records the struct's size, so that a program keeps
 * working when a later release adds fields. */
#ifndef PERDURE_REGION_H
#define PERDURE_REGION_H

#include <perdure/status.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t perdure_type;
enum {
  PERDURE_OPAQUE = 0, /* Only the element's size is known. */
  PERDURE_BOOL = 1,
  PERDURE_INT8 = 2,
  PERDURE_INT16 = 3,
  PERDURE_INT32 = 4,
  PERDURE_INT64 = 5,
  PERDURE_UINT8 = 6,
  PERDURE_UINT16 = 7,
  PERDURE_UINT32 = 8,
  PERDURE_UINT64 = 9,
  PERDURE_FLOAT16 = 10,
  PERDURE_BFLOAT16 = 11,
  PERDURE_FLOAT32 = 12,
  PERDURE_FLOAT64 = 13,
  PERDURE_COMPLEX64 = 14,
  PERDURE_COMPLEX128 = 15
};

typedef int32_t perdure_kind;
enum {
  PERDURE_KIND_ARRAY = 0,
  PERDURE_KIND_SERIALIZED = 1, /* Written by a serializer. */
  PERDURE_KIND_FILE = 2        /* A file that the application wrote. */
};

/* How the ranks' regions of one name belong together. */
typedef int32_t perdure_distribution;
enum {
  /* Each rank has its own: a box, if there is a global shape. Without one, another number of ranks
   * can restore it only if it was the same on all ranks. */
  PERDURE_PER_RANK = 0,
  /* It is the same on all ranks. Rank 0 must protect it, and alone stores it. */
  PERDURE_REPLICATED = 1,
  /* The first dimension counts items, which form one list in the order of the ranks. It has no
   * global shape, since the total needn't be known. */
  PERDURE_LIST = 2
};

/* A contiguous array in C order. Perdure copies what it needs before the call returns. */
typedef struct perdure_layout {
  size_t struct_size;
  perdure_type type;
  uint32_t dimensions;          /* At most 32; 0 for a scalar. */
  uint64_t element_size;        /* In bytes. 0: the type's own size, or 1 for PERDURE_OPAQUE. */
  const uint64_t* shape;        /* Of the whole array, ghost cells included. */
  const uint64_t* global_shape; /* NULL unless the array holds a box in a global array. */
  const uint64_t* offset;       /* Where that box starts, counting from 0. */
  /* How many cells lie before and after the box in each dimension, or NULL for none. A restore
   * leaves them as they are. */
  const uint64_t* ghosts_before;
  const uint64_t* ghosts_after;
  perdure_distribution distribution;
} perdure_layout;

#define PERDURE_LAYOUT_INIT \
  { sizeof(perdure_layout), PERDURE_OPAQUE, 0, 0, NULL, NULL, NULL, NULL, NULL, PERDURE_PER_RANK }

/* A region as it was stored. The pointers are valid while its version is selected.
 *
 * For a list, `global_shape[0]` is the total of items, and `shape[0]` and `offset[0]` are the range
 * that this rank gets by default. For boxes from another number of ranks, `shape` is the global
 * one. */
typedef struct perdure_stored {
  size_t struct_size;
  const char* name;
  perdure_kind kind; /* The other kinds than arrays have one dimension, in bytes. */
  perdure_type type;
  uint64_t size; /* In bytes. */
  uint64_t element_size;
  uint32_t dimensions;
  const uint64_t* shape;
  const uint64_t* global_shape; /* NULL, like `offset`, unless it is a box or a list. */
  const uint64_t* offset;
  const uint64_t* ghosts_before; /* NULL, like `ghosts_after`, unless it has ghost cells. */
  const uint64_t* ghosts_after;
  perdure_distribution distribution;
} perdure_stored;

#define PERDURE_STORED_INIT                                                                      \
  {                                                                                              \
    sizeof(perdure_stored), NULL, PERDURE_KIND_ARRAY, PERDURE_OPAQUE, 0, 0, 0, NULL, NULL, NULL, \
        NULL, NULL, PERDURE_PER_RANK                                                             \
  }

/* The callbacks below run on the thread that called Perdure, and may not use the checkpointer.
 * They return PERDURE_OK, or else an error, which the call that ran them then returns. */

/* Follows a region that moves or changes its shape. */
typedef struct perdure_locator {
  size_t struct_size;
  void* context;
  /* Says where the region is now, and its size in bytes. `layout` arrives initialised: set its
   * fields. The extents that it then points to must stay valid until the next callback. */
  perdure_status (*locate)(void* context, void** data, size_t* size, perdure_layout* layout);
  /* Optional: gives the region the stored shape before a restore, if the two differ. The type
   * and the number of dimensions have been found to match. A list changes only in its first
   * dimension, and a box is never resized. */
  perdure_status (*resize)(void* context, const perdure_stored* stored);
  /* Optional: the last call. */
  void (*release)(void* context);
  /* How many of the last dimensions `resize` can't change. They are checked with the type. */
  uint32_t fixed_dimensions;
} perdure_locator;

#define PERDURE_LOCATOR_INIT \
  { sizeof(perdure_locator), NULL, NULL, NULL, NULL, 0 }

/* Collects a serializer's bytes. It is valid during one call of `save`. */
typedef struct perdure_sink perdure_sink;

/* Appends bytes. After a failure the checkpoint fails, whatever `save` returns. */
PERDURE_API perdure_status perdure_write(perdure_sink* sink, const void* bytes, size_t size);

/* Saves state that is not an array. */
typedef struct perdure_serializer {
  size_t struct_size;
  void* context;
  perdure_status (*save)(void* context, perdure_sink* sink);
  /* Gets all that `save` wrote, already checked. */
  perdure_status (*load)(void* context, const void* bytes, size_t size);
  /* Optional: the last call. */
  void (*release)(void* context);
  /* Not PERDURE_LIST. With PERDURE_REPLICATED, `save` runs on rank 0 alone, and `load` on all. */
  perdure_distribution distribution;
} perdure_serializer;

#define PERDURE_SERIALIZER_INIT \
  { sizeof(perdure_serializer), NULL, NULL, NULL, NULL, PERDURE_PER_RANK }

#ifdef __cplusplus
}
#endif

#endif
