/* Embedding tables whose every batch can be recovered. docs/tables.md is the guide.
 *
 * A group is some tables of floats, their optimizer's state, dense weights and a cursor, which
 * commit together. One thread of the process that opened it uses it at a time.
 *
 * Start each struct that has a `struct_size` from its _INIT macro. */
#ifndef PERDURE_TABLE_H
#define PERDURE_TABLE_H

#include <perdure/perdure.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct perdure_table_group perdure_table_group;

/* ---- Opening and closing ---- */

/* It is passed in arrays, so it will never grow. */
typedef struct perdure_table_shape {
  const char* name; /* 1 to 127 letters, digits, '_', '.' and '-'. */
  uint64_t rows;
  uint64_t dim;
} perdure_table_shape;

typedef struct perdure_table_options {
  size_t struct_size;
  /* How many batches the dense weights may be older than the tables. */
  uint32_t dense_lag;
  /* Whether bags that are prepared get summed early, and then corrected. That is inexact. */
  int correct_sums;

  /* These are for a folder. */
  uint64_t cache_bytes; /* For rows in RAM. 0: three quarters of what is free. */
  uint64_t log_bytes;   /* The most to replay. 0: half of the tables, from 16 MiB to 2 GiB. */
  uint32_t max_lag;     /* How many committed batches a crash may lose. */
  int repair;           /* Whether a damaged log is cut back to the last whole batch. */
  double timeout;       /* Seconds for which a call waits for a disk that takes nothing. */

  /* Optional: sets `count` rows of a new table, which arrive as zeros. It is asked for all rows in
   * order. Unless all of its calls succeed, the group isn't made. */
  perdure_status (*initial)(void* context, const char* table, int64_t first, size_t count,
                            float* values);
  void* context;
} perdure_table_options;

#define PERDURE_TABLE_OPTIONS_INIT \
  { sizeof(perdure_table_options), 0, 0, 0, 0, 8, 0, 600, NULL, NULL }

/* `location` is a folder, "pmem:FILE", "pool://HOST:PORT/NAME", or "memory:" for no protection.
 *
 * A group that is there is recovered to a batch boundary. It must have the `count` tables, unless
 * that is 0. Otherwise they are made, at batch 0. PERDURE_ERROR_BUSY if another has it open.
 * `options` may be NULL. On failure, `*group` is NULL. */
PERDURE_API perdure_status perdure_table_group_open(const char* location,
                                                    const perdure_table_shape* tables, size_t count,
                                                    const perdure_table_options* options,
                                                    perdure_table_group** group);
/* Does what perdure_table_group_wait does, and frees the group even if that fails. Changes that
 * weren't committed are dropped. */
PERDURE_API perdure_status perdure_table_group_close(perdure_table_group* group);
/* The same for destructors and error paths: it logs a failure. Accepts NULL. */
PERDURE_API void perdure_table_group_release(perdure_table_group* group);

/* As of the last commit. The pointers are valid until the next. */
typedef struct perdure_table_state {
  size_t struct_size;
  const perdure_table_shape* tables;
  size_t table_count;
  int64_t batch;
  const void* cursor;
  size_t cursor_size;
  int64_t dense_batch; /* That of the dense weights, or -1 if there are none. */
  size_t dense_count;
  int dense_is_due; /* Whether the next batch is to have them, if there are any. */
} perdure_table_state;

#define PERDURE_TABLE_STATE_INIT \
  { sizeof(perdure_table_state), NULL, 0, 0, NULL, 0, -1, 0, 0 }

PERDURE_API perdure_status perdure_table_group_get_state(perdure_table_group* group,
                                                         perdure_table_state* state);

/* ---- Reading ----
 *
 * All of it gives what the last commit has left. Arrays are in the host's memory, with `dim` floats
 * for each row or bag. */

typedef int32_t perdure_table_pooling;
enum { PERDURE_TABLE_POOLING_SUM = 0, PERDURE_TABLE_POOLING_MEAN = 1 };

typedef struct perdure_table_bags {
  size_t struct_size;
  const int64_t* ids;
  size_t id_count;
  /* Where in `ids` each bag starts, the first at 0. NULL: each id is a bag. An empty bag gives
   * zeros. */
  const int64_t* offsets;
  size_t offset_count;
  const float* weights; /* Of each id in a sum, or NULL. */
  perdure_table_pooling pooling;
} perdure_table_bags;

#define PERDURE_TABLE_BAGS_INIT \
  { sizeof(perdure_table_bags), NULL, 0, NULL, 0, NULL, PERDURE_TABLE_POOLING_SUM }

/* Optional: says which rows one of the next three batches will use, so that they are fetched and
 * logged in the background. Unless `correct_sums` is set, it changes no result. */
PERDURE_API perdure_status perdure_table_prepare(perdure_table_group* group, const char* table,
                                                 int64_t batch, const perdure_table_bags* bags);
PERDURE_API perdure_status perdure_table_lookup(perdure_table_group* group, const char* table,
                                                const int64_t* ids, size_t count, float* values);
PERDURE_API perdure_status perdure_table_pool(perdure_table_group* group, const char* table,
                                              const perdure_table_bags* bags, float* pooled);

/* Copies dense weights into an array, described as for perdure_protect, which must have their type
 * and shape. PERDURE_ERROR_NOT_FOUND if there are none of that name. */
PERDURE_API perdure_status perdure_table_group_read_dense(perdure_table_group* group,
                                                          const char* name, void* data, size_t size,
                                                          const perdure_layout* layout);
/* `stored` is valid until the next commit. */
PERDURE_API perdure_status perdure_table_group_dense_at(perdure_table_group* group, size_t index,
                                                        perdure_stored* stored);

/* ---- Changing ----
 *
 * These copy their arguments into the open batch, or fail and add nothing. In one batch, a table
 * takes either new values, or gradients for one optimizer. */

/* No id may occur twice in a batch. The optimizer's state stays. */
PERDURE_API perdure_status perdure_table_assign(perdure_table_group* group, const char* table,
                                                const int64_t* ids, size_t count,
                                                const float* values);

typedef int32_t perdure_table_optimizer_kind;
enum {
  /* row -= rate * gradient */
  PERDURE_TABLE_OPTIMIZER_SGD = 0,
  /* sum += mean(gradient^2); row -= rate * gradient / (sqrt(sum) + epsilon) */
  PERDURE_TABLE_OPTIMIZER_ROWWISE_ADAGRAD = 1
};

typedef struct perdure_table_optimizer {
  size_t struct_size;
  perdure_table_optimizer_kind kind;
  float rate;
  float epsilon;
} perdure_table_optimizer;

#define PERDURE_TABLE_OPTIMIZER_INIT \
  { sizeof(perdure_table_optimizer), PERDURE_TABLE_OPTIMIZER_SGD, 0.01F, 1e-10F }

/* `gradients` are finite, and those of what perdure_table_pool gives for `bags`. At the commit,
 * each row takes one step, with the sum of all that the batch has for it. */
PERDURE_API perdure_status perdure_table_descend(perdure_table_group* group, const char* table,
                                                 const perdure_table_bags* bags,
                                                 const float* gradients,
                                                 const perdure_table_optimizer* optimizer);

/* An array, described as for perdure_protect. Those of one batch replace all earlier ones. Once a
 * group has some, a commit without them fails whenever they are due. Any batch may have them. */
PERDURE_API perdure_status perdure_table_group_add_dense(perdure_table_group* group,
                                                         const char* name, const void* data,
                                                         size_t size, const perdure_layout* layout);

/* `batch` is the last one plus 1. The cursor, of up to 64 KiB, says where the data goes on;
 * with NULL, the last stays.
 *
 * If this fails, the open batch is dropped, and the last committed one is whole. A batch that a
 * pool or a disk never answered for may turn out to be committed, when the group is next opened. */
PERDURE_API perdure_status perdure_table_group_commit(perdure_table_group* group, int64_t batch,
                                                      const void* cursor, size_t cursor_size);
PERDURE_API perdure_status perdure_table_group_abort(perdure_table_group* group);

/* Waits until the last committed batch is as safe as its location makes it, which it gives in the
 * optional `level`. After a failure, such as a full disk, it and the next commit try again. */
PERDURE_API perdure_status perdure_table_group_wait(perdure_table_group* group,
                                                    perdure_level* level);

/* ---- Snapshots ---- */

/* Takes a checkpoint of the last committed batch, as the version of that number. It has none of the
 * regions that the checkpointer protects. May return PERDURE_EARLIER_FAILURE. */
PERDURE_API perdure_status perdure_table_group_snapshot(perdure_table_group* group,
                                                        perdure_checkpointer* checkpointer);
/* Collective. Makes a group from a snapshot, which may be PERDURE_NEWEST, and opens it.
 * PERDURE_ERROR_EXISTS if `location` has one. */
PERDURE_API perdure_status perdure_table_group_restore(const char* location,
                                                       perdure_checkpointer* checkpointer,
                                                       int64_t version,
                                                       const perdure_table_options* options,
                                                       perdure_table_group** group);

/* ---- Statistics ---- */

/* Counts are since the open. */
typedef struct perdure_table_statistics {
  size_t struct_size;
  uint64_t safe_batch;     /* The last that needs no wait. */
  uint64_t stored_bytes;   /* What the rows and the log take now. */
  uint64_t bytes_written;  /* Compaction included. */
  uint64_t compactions;    /* How often the index was saved. */
  uint64_t replayed_bytes; /* Of the log, by the open. */
  double replay_seconds;
  uint64_t cache_misses; /* Rows that weren't in RAM. */
  uint64_t rows_mended;  /* Rows that were fetched early, and then changed by a commit. */
  uint64_t bytes_sent;   /* To a pool. */
  uint64_t bytes_received;
} perdure_table_statistics;

#define PERDURE_TABLE_STATISTICS_INIT \
  { sizeof(perdure_table_statistics), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 }

PERDURE_API perdure_status perdure_table_group_get_statistics(perdure_table_group* group,
                                                              perdure_table_statistics* statistics);

#ifdef __cplusplus
}
#endif

#endif
