/* Marks a program's phases for `perdure profile record`. There is nothing to link, and when the
 * program isn't being recorded, a mark costs a test of a pointer.
 *
 * Phases nest, and belong to the thread that began them. A name's first 255 bytes are copied.
 */
#ifndef PERDURE_PROFILE_H
#define PERDURE_PROFILE_H

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

/* Not for programs to call. A null name ends a phase. */
static inline void perdure_detail_mark_phase(const char* name) {
  static char absent;
  static void* known;
  void* found = __atomic_load_n(&known, __ATOMIC_RELAXED);
  void (*mark)(const char*);
  if (found == NULL) {
    found = dlsym(/* RTLD_DEFAULT */ NULL, "perdure_recorder_phase");
    if (found == NULL) {
      (void)dlerror();
      found = &absent;
    }
    __atomic_store_n(&known, found, __ATOMIC_RELAXED);
  }
  if (found == &absent) return;
  memcpy(&mark, &found, sizeof mark);
  mark(name);
}

static inline void perdure_phase_begin(const char* name) {
  perdure_detail_mark_phase(name != NULL ? name : "");
}

/* Ends the calling thread's latest phase. */
static inline void perdure_phase_end(void) { perdure_detail_mark_phase(NULL); }

#ifdef __cplusplus
namespace perdure {

/* A phase that lasts as long as this object. */
class Phase {
 public:
  explicit Phase(const char* name) { perdure_phase_begin(name); }
  Phase(const Phase&) = delete;
  Phase& operator=(const Phase&) = delete;
  ~Phase() { perdure_phase_end(); }
};

}  // namespace perdure
#endif

#endif
