/* The model cache: the models of a search stay in its nodes' memory, and only those that are kept,
 * or the best so far, are flushed to the store.
 *
 * Any number of processes, on any nodes, may open one cache. No call is collective, and one thread
 * uses a handle at a time. A model's or a metric's name is 1 to 255 bytes of UTF-8. */
#ifndef PERDURE_MODELS_H
#define PERDURE_MODELS_H

#include <perdure/perdure.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- One model ---- */

/* Named tensors, and metrics: to be put, or as they were got. */
typedef struct perdure_model perdure_model;

/* `parent` is optional, and needn't be in the cache. */
PERDURE_API perdure_status perdure_model_create(const char* name, const char* parent,
                                                perdure_model** model);
/* Accepts NULL. */
PERDURE_API void perdure_model_destroy(perdure_model* model);
/* Adds a tensor, described as for perdure_protect. Its bytes, which may be on a GPU, are read by
 * the put and not before. */
PERDURE_API perdure_status perdure_model_add(perdure_model* model, const char* name,
                                             const void* data, size_t size,
                                             const perdure_layout* layout);
PERDURE_API perdure_status perdure_model_set_metric(perdure_model* model, const char* name,
                                                    double value);

PERDURE_API perdure_status perdure_model_count(const perdure_model* model, size_t* count);
/* `tensor` starts from PERDURE_STORED_INIT, and its pointers last as long as the model. */
PERDURE_API perdure_status perdure_model_at(const perdure_model* model, size_t index,
                                            perdure_stored* tensor);
PERDURE_API perdure_status perdure_model_find(const perdure_model* model, const char* name,
                                              perdure_stored* tensor);
/* Copies a tensor of a model that was got to the start of a buffer of `capacity` bytes. */
PERDURE_API perdure_status perdure_model_read(const perdure_model* model, const char* name,
                                              void* buffer, size_t capacity);

/* ---- The cache ---- */

typedef struct perdure_models perdure_models;

/* Opens the cache `name`, which is named as a series is, and starts this node's server for it if
 * there is none. `options` may be NULL. See the `model_` settings. */
PERDURE_API perdure_status perdure_models_open(const char* name, const perdure_options* options,
                                               perdure_models** models);
/* Does what perdure_models_wait does, for the models that this handle has put, scored or kept. It
 * frees the handle even if that fails. */
PERDURE_API perdure_status perdure_models_close(perdure_models* models);
/* Frees the handle at once, and leaves the rest to the node's server. Accepts NULL. */
PERDURE_API void perdure_models_release(perdure_models* models);

/* Copies the tensors that this node doesn't have yet, evicting other models as needed. With `keep`,
 * the model is kept from the start. PERDURE_ERROR_EXISTS if the cache has one of that name. */
PERDURE_API perdure_status perdure_models_put(perdure_models* models, const perdure_model* model,
                                              int keep);
/* Fetches and checks all of a model, from whichever node has it. The caller destroys it. */
PERDURE_API perdure_status perdure_models_get(perdure_models* models, const char* name,
                                              perdure_model** model);
PERDURE_API perdure_status perdure_models_set_metric(perdure_models* models, const char* name,
                                                     const char* metric, double value);
/* Has it flushed in the background, to stay. PERDURE_ERROR_NOT_FOUND if it has been evicted. */
PERDURE_API perdure_status perdure_models_keep(perdure_models* models, const char* name);
/* Deletes it from all nodes and from the store, even if it was kept. */
PERDURE_API perdure_status perdure_models_discard(perdure_models* models, const char* name);
/* Waits until all kept and best models are durable, and the others have their copies. */
PERDURE_API perdure_status perdure_models_wait(perdure_models* models);
/* Ends the servers of all nodes, which flush what is due and free the rest. */
PERDURE_API perdure_status perdure_models_stop(perdure_models* models);

typedef struct perdure_model_query {
  size_t struct_size;
  const char* metric; /* NULL: by the cache's own ranking, or else in the order of putting. */
  int highest;        /* Whether higher values of `metric` are better. NaN comes last either way. */
  const char* parent; /* NULL: any. */
  int all;            /* Also those that are evicted or discarded. */
} perdure_model_query;

#define PERDURE_MODEL_QUERY_INIT \
  { sizeof(perdure_model_query), NULL, 0, NULL, 0 }

typedef int32_t perdure_model_state;
enum {
  PERDURE_MODEL_CACHED = 0,
  PERDURE_MODEL_DURABLE = 1,
  PERDURE_MODEL_EVICTED = 2,
  PERDURE_MODEL_DISCARDED = 3,
  PERDURE_MODEL_STAGED = 4 /* Flushed, but to a store in RAM, such as a pool. */
};

/* Later releases may add fields at the end. */
typedef struct perdure_model_info {
  size_t struct_size;
  const char* name;
  const char* parent; /* "" if it has none. */
  int64_t version;    /* In the cache's series, once it is durable. */
  uint64_t size;      /* In bytes. */
  perdure_model_state state;
  int kept;
  int best;        /* Among the `model_keep` best so far. */
  uint32_t copies; /* How many nodes hold it. */
  size_t metric_count;
  const char* const* metric_names;
  const double* metric_values;
} perdure_model_info;

/* Calls `visit` for each model, best first, until it returns another status than PERDURE_OK. That
 * is then returned. `query` may be NULL, and `info` lasts for one call. */
PERDURE_API perdure_status perdure_models_list(
    perdure_models* models, const perdure_model_query* query,
    perdure_status (*visit)(void* context, const perdure_model_info* info), void* context);

#ifdef __cplusplus
}
#endif

#endif
