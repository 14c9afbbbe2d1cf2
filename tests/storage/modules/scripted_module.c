/* A module that does as its options say, for tests.
 *
 *   key     The variant. Each byte is multiplied by 3 and this number added, so order matters.
 *   log     A file that gets a line for each chunk observed.
 *   fault   What goes wrong; see below. It spares the first `after` calls of encode.
 *   secret  Ends up in its messages.
 *
 * The variable SCRIPTED_MODULE_TABLE changes what the entry returns. */
#include <perdure/module.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct script {
  char key[80], log[4096], fault[80], after[80], secret[80];
  long encoded;
};

static int has_fault(const struct script* script, const char* fault) {
  return strcmp(script->fault, fault) == 0 && script->encoded >= atol(script->after);
}

static int fail(const struct script* script, perdure_module_error* error) {
  snprintf(error->text, sizeof error->text, "as scripted %s", script->secret);
  return 7;
}

static int create(const perdure_module_setup* setup, void** state, perdure_module_error* error) {
  struct script script = {.encoded = 0};
  for (size_t i = 0; i < setup->option_count; ++i) {
    const perdure_module_option option = setup->options[i];
#define TAKE(field)                    \
  if (strcmp(option.key, #field) == 0) \
  snprintf(script.field, sizeof script.field, "%s", option.value)
    TAKE(key);
    TAKE(log);
    TAKE(fault);
    TAKE(after);
    TAKE(secret);
  }
  if (has_fault(&script, "create")) return fail(&script, error);
  *state = malloc(sizeof script);
  if (*state == NULL) return 1;
  memcpy(*state, &script, sizeof script);
  return 0;
}

static const char* variant(void* state) { return ((struct script*)state)->key; }

static int observe(void* state, const perdure_module_chunk* chunk, perdure_module_error* error) {
  const struct script* script = state;
  if (has_fault(script, "observe")) return fail(script, error);
  FILE* log = fopen(script->log, "a");
  if (log == NULL) return 0;
  unsigned long long sum = 0;
  for (size_t i = 0; i < chunk->size; ++i) sum += ((const unsigned char*)chunk->data)[i];
  fprintf(log, "%s %ld %u/%u %s %d %ld %ld %ld %zu %llu\n", chunk->series, (long)chunk->version,
          chunk->rank, chunk->ranks, chunk->region, chunk->type, (long)chunk->element_size,
          (long)chunk->region_size, (long)chunk->offset, chunk->size, sum);
  return fclose(log);
}

static size_t encoded_bound(void* state, size_t size) {
  return has_fault(state, "greedy") ? (size_t)-1 : size;
}

static int encode(void* state, const void* from, size_t from_size, void* to, size_t* to_size,
                  perdure_module_error* error) {
  struct script* script = state;
  unsigned char* out = to;
  const int key = atoi(script->key);
  if (has_fault(script, "encode")) return fail(script, error);
  if (has_fault(script, "silent")) return 3;
  for (size_t i = 0; i < from_size; ++i)
    out[i] = (unsigned char)(3 * ((const unsigned char*)from)[i] + key);
  if (has_fault(script, "lossy")) out[from_size / 2] ^= 1;
  if (has_fault(script, "overrun")) out[from_size] = 0;
  *to_size = from_size + has_fault(script, "long") - has_fault(script, "short");
  ++script->encoded;
  return 0;
}

static int decode(void* state, const void* from, size_t from_size, void* to, size_t* to_size,
                  perdure_module_error* error) {
  const struct script* script = state;
  const int key = atoi(script->key) + has_fault(script, "misread");
  if (has_fault(script, "fatal")) _Exit(9);
  if (has_fault(script, "decode") || from_size > *to_size) return fail(script, error);
  for (size_t i = 0; i < from_size; ++i) {
    ((unsigned char*)to)[i] = (unsigned char)(171 * (((const unsigned char*)from)[i] - key));
  }
  *to_size = from_size;
  return 0;
}

const perdure_module* perdure_module_entry(void) {
#define OBSERVER .create = create, .destroy = free, .observe = observe
#define TRANSFORM \
  .variant = variant, .encoded_bound = encoded_bound, .encode = encode, .decode = decode
  static const struct {
    const char* choice;
    perdure_module table;
    void* later_field;
  } tables[] = {
      {"", {PERDURE_MODULE_HEAD, .name = "scripted", OBSERVER, TRANSFORM}, NULL},
      {"observer", {PERDURE_MODULE_HEAD, .name = "scripted", OBSERVER}, NULL},
      {"grown", {sizeof(perdure_module) + sizeof(void*), 1, .name = "scripted", OBSERVER}, NULL},
      {"newer", {sizeof(perdure_module), 2, .name = "scripted", OBSERVER}, NULL},
      {"headless", {.name = "scripted", OBSERVER}, NULL},
      {"nameless", {PERDURE_MODULE_HEAD, OBSERVER}, NULL},
      {"idle", {PERDURE_MODULE_HEAD, .name = "scripted"}, NULL},
      {"stateless", {PERDURE_MODULE_HEAD, .name = "scripted", .observe = observe}, NULL},
      {"one-way", {PERDURE_MODULE_HEAD, .name = "scripted", .encode = encode}, NULL},
  };
  const char* choice = getenv("SCRIPTED_MODULE_TABLE");
  for (size_t i = 0; i < sizeof tables / sizeof *tables; ++i) {
    if (strcmp(tables[i].choice, choice == NULL ? "" : choice) == 0) return &tables[i].table;
  }
  return NULL;
}
