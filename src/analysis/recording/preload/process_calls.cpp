// The starting of children and the end of the process, and what programs call by name.

#include <sched.h>

#include <cstdarg>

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

#ifdef __x86_64__
static constinit Next<pid_t()> next_vfork{"vfork"};
[[gnu::constructor]] static void find_vfork() { next_vfork.get(); }

extern "C" [[gnu::used]] auto* perdure_before_vfork() {
  note_all_shared();
  expect_vfork();
  return next_vfork.get();
}

/// The child would overwrite a frame of ours before the parent returned through it, so this jumps.
PERDURE_EXPORT pid_t our_vfork() __asm__("vfork");
__attribute__((naked, no_stack_protector)) pid_t our_vfork() {
  __asm__(
      "push %rax\n"
      "call perdure_before_vfork\n"
      "pop %rdx\n"
      "jmp *%rax\n");
}
#endif

INTERPOSE(int, clone, int (*start)(void*), void* stack, int flags, void* argument, ...) {
  std::va_list rest;
  va_start(rest, argument);
  const std::array more{va_arg(rest, void*), va_arg(rest, void*), va_arg(rest, void*)};
  va_end(rest);
  note_all_shared();
  if ((flags & CLONE_VM) != 0) expect_shared_memory();
  return NEXT(clone)(start, stack, flags, argument, more[0], more[1], more[2]);
}

INTERPOSE(pid_t, _Fork, void) {
  note_all_shared();
  return NEXT(_Fork)();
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
