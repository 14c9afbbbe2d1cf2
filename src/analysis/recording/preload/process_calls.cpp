// The starting of children and the end of the process, and what programs call by name.

#include "descriptors.hpp"
#include "interpose.hpp"
#include "usage.hpp"

namespace perdure::recording {
namespace {

/// Calls that come later, from other destructors, are still recorded.
[[gnu::destructor]] void when_exiting() {
  Process* process = recorded_process();
  if (process == nullptr || !process->is_caller()) return;
  take_sample(*process);
  process->header->has_exited = 1;
}

void mark(Layer layer, const char* name) {
  if (Process* process = recorded_process()) log_mark(*process, layer, name);
}

}  // namespace

INTERPOSE(void, _exit, int status) {
  when_exiting();
  NEXT(_exit)(status);
}

INTERPOSE(void, _Exit, int status) {
  when_exiting();
  NEXT(_Exit)(status);
}

INTERPOSE(int, posix_spawn, pid_t* child, const char* path, const void* actions,
          const void* attributes, char** arguments, char** variables) {
  note_all_shared();
  return NEXT(posix_spawn)(child, path, actions, attributes, arguments, variables);
}

INTERPOSE(int, posix_spawnp, pid_t* child, const char* name, const void* actions,
          const void* attributes, char** arguments, char** variables) {
  note_all_shared();
  return NEXT(posix_spawnp)(child, name, actions, attributes, arguments, variables);
}

INTERPOSE(int, system, const char* command) {
  note_all_shared();
  return NEXT(system)(command);
}

/// For <perdure/profile.h>. A null name ends the thread's latest phase.
PERDURE_EXPORT void perdure_recorder_phase(const char* name) { mark(Layer::phase, name); }

/// For checkpoint/engine/recorded_span.hpp.
PERDURE_EXPORT void perdure_recorder_span(const char* name) { mark(Layer::perdure, name); }
PERDURE_EXPORT std::uint64_t perdure_recorder_id() { return recording_id(); }

}  // namespace perdure::recording
