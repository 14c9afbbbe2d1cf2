/* The interface of a module: a shared library, named in the settings, that observes chunks on their
 * way to a tier or transforms them reversibly. It needs this header alone, and no Perdure library.
 *
 * Perdure loads it in each process that flushes or reads chunks: the application, perdured and the
 * perdure command. No function may exit, throw, or call Perdure. */
#ifndef PERDURE_MODULE_H
#define PERDURE_MODULE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only when old modules would break. Otherwise the structs that start with `struct_size`
 * grow at their end, and a field beyond that size counts as 0. */
#define PERDURE_MODULE_ABI 1

/* A function returns 0 on success. Otherwise it puts the reason here, without any secret. */
typedef struct perdure_module_error {
  char text[512];
} perdure_module_error;

typedef struct perdure_module_option {
  const char* key; /* In lower case, with "_" for "-". */
  const char* value;
} perdure_module_option;

/* Here and below, what Perdure passes is valid until the function returns. */
typedef struct perdure_module_setup {
  size_t struct_size;
  const perdure_module_option* options;
  size_t option_count;
} perdure_module_setup;

/* A piece of a region, as the application had it. */
typedef struct perdure_module_chunk {
  size_t struct_size;
  const char* series; /* "heat", or "heat:7" with an owner. */
  uint64_t version;
  uint32_t rank;
  uint32_t ranks;
  const char* region;
  int32_t type; /* A perdure_type; see perdure/region.h. */
  uint64_t element_size;
  uint64_t region_size; /* In bytes, like the rest. */
  uint64_t offset;      /* In the region. It need not be a multiple of `element_size`. */
  const void* data;     /* With any alignment. */
  size_t size;
} perdure_module_chunk;

/* Start with PERDURE_MODULE_HEAD. Set `observe`, or the last three functions, or all four. */
typedef struct perdure_module {
  size_t struct_size;
  uint32_t abi;
  /* Calls come from any thread. With 0, Perdure makes one at a time for each state; with 1, several
   * at once. There may be several states in a process, and Perdure doesn't order their calls. */
  uint32_t thread_safe;
  /* 1 to 64 letters, digits, '_', '.' and '-'. A transform's name is stored with its checkpoints,
   * and decides which module restores them, whatever its file or section is called. */
  const char* name;

  /* Optional: makes the state that the other functions get. It should refuse unknown options. */
  int (*create)(const perdure_module_setup* setup, void** state, perdure_module_error* error);
  /* Optional: the last call, if `create` succeeded. */
  void (*destroy)(void* state);
  /* Optional: tells apart states that can't decode each other's output, as a key's id does. Called
   * once. It is stored in the clear, is written like `name`, and may be NULL. */
  const char* (*variant)(void* state);

  /* Sees chunks in any order, and may see one twice. A failure fails the flush. */
  int (*observe)(void* state, const perdure_module_chunk* chunk, perdure_module_error* error);

  /* The most that `encode` makes of `size` bytes. At most twice `size`, plus 64 KiB. */
  size_t (*encoded_bound)(void* state, size_t size);
  /* Both get the room at `to` in `*to_size`, and set that to what they wrote. For `encode` the room
   * is the bound; for `decode`, the size that was encoded. The ranges don't overlap, and have any
   * alignment. A chunk is shared between versions and moved between files, so its output must hold
   * all that `decode` needs, apart from the options. */
  int (*encode)(void* state, const void* from, size_t from_size, void* to, size_t* to_size,
                perdure_module_error* error);
  int (*decode)(void* state, const void* from, size_t from_size, void* to, size_t* to_size,
                perdure_module_error* error);
} perdure_module;

/* static const perdure_module module = {PERDURE_MODULE_HEAD, .name = "count", .observe = count}; */
#define PERDURE_MODULE_HEAD .struct_size = sizeof(perdure_module), .abi = PERDURE_MODULE_ABI

/* The one symbol that a module exports. Its result stays valid while the library is loaded. */
__attribute__((visibility("default"))) const perdure_module* perdure_module_entry(void);

#ifdef __cplusplus
}
#endif

#endif
