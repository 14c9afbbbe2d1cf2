#pragma once

// Which file each descriptor is open on, and where in it.

#include "log.hpp"

namespace perdure::recording {

/// Logs its path, and remembers it. OpenFile::ignored for what isn't recorded.
Reference identify(Process& process, int descriptor);

/// Null if it is beyond the table, and must be identified at each call.
inline OpenFile* entry_of(Process& process, int descriptor) {
  const auto index = static_cast<unsigned>(descriptor);
  return index < process.files.size() ? &process.files[index] : nullptr;
}

/// 0 if it hasn't been identified.
inline Reference known_path_of(Process& process, int descriptor) {
  const OpenFile* entry = entry_of(process, descriptor);
  return entry == nullptr ? 0 : entry->path.load(std::memory_order_relaxed);
}

inline Reference path_of(Process& process, int descriptor) {
  const Reference known = known_path_of(process, descriptor);
  return known != 0 ? known : identify(process, descriptor);
}

struct Opening {
  const char* path = nullptr;  ///< From the current folder, if the call names it so.
  bool is_at_start = false;    ///< And only the calls that this library sees will move it.
};

/// For a descriptor that the program has just been given.
Reference note_opened(Process& process, int descriptor, Opening opening);

/// For descriptors that are closed, or are now something else.
void forget(unsigned first, unsigned last);
inline void forget(int descriptor) {
  if (descriptor >= 0) forget(descriptor, descriptor);
}

/// From now on, something else may move it: a duplicate, a stream or another process.
void note_shared(int descriptor);
void note_all_shared();

/// Where the bytes began that a call has just moved the descriptor past, or -1.
std::int64_t offset_before(Process& process, int descriptor, std::uint64_t bytes);

/// Times `function`, which opens something and returns what `descriptor_of` takes.
template <class Function, class DescriptorOf>
auto record_open(Call call, Opening opening, Function function, DescriptorOf descriptor_of) {
  Process* process = recorded_process();
  if (process == nullptr) return function();
  Outcome outcome{ticks_now()};
  const auto result = function();
  outcome.end_ticks = ticks_now();
  if (const int descriptor = descriptor_of(result); descriptor >= 0) {
    outcome.path = note_opened(*process, descriptor, opening);
  } else {
    call = {call.layer, Effect::stat, "failed open", call.caller};
  }
  if (outcome.path != OpenFile::ignored) log_call(*process, call, outcome);
  return result;
}

/// Times `function`, which closes the descriptor.
template <class Function>
auto record_close(const Call& call, int descriptor, Function function) {
  Process* process = recorded_process();
  const Reference path = process == nullptr ? 0 : known_path_of(*process, descriptor);
  if (path == 0) return function();
  // Beforehand, since another thread may be given the number at once.
  forget(descriptor);
  if (path == OpenFile::ignored || known_path_of(*process, descriptor) != 0) return function();
  const std::uint64_t start = ticks_now();
  const auto result = function();
  log_call(*process, call, {start, ticks_now(), path});
  return result;
}

/// Times `function` if the descriptor is a file's. `describe` adds what its result tells.
template <class Function, class Describe>
auto record_on(const Call& call, int descriptor, Function function, Describe describe) {
  Process* process = recorded_process();
  const Reference path = process == nullptr ? OpenFile::ignored : path_of(*process, descriptor);
  if (path == OpenFile::ignored) return function();
  Outcome outcome{.start_ticks = ticks_now(), .path = path};
  const auto result = function();
  outcome.end_ticks = ticks_now();
  describe(*process, result, outcome);
  log_call(*process, call, outcome);
  return result;
}

template <class Function>
auto record_on(const Call& call, int descriptor, Function function) {
  return record_on(call, descriptor, function, [](Process&, auto, Outcome&) {});
}

}  // namespace perdure::recording
