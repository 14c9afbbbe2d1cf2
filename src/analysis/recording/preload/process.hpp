#pragma once

// The recording of this process: its file, its share of the limit, and its clock.

#include <climits>

#include "analysis/recording/format.hpp"
#include "system.hpp"

namespace perdure::recording {

/// What is known of a descriptor. All zeros means nothing yet.
struct OpenFile {
  static constexpr Reference ignored = 1;
  static constexpr Reference unnamed = 2;

  std::atomic<Reference> path;
  /// While this is the process's `sharing`, only calls on this descriptor move `position`.
  std::atomic<std::uint32_t> alone_in;
  std::atomic<std::int64_t> position;
  /// A stream on it is at `stream_position` while its buffer's pointers add up to `stream_cursor`.
  std::atomic<std::uintptr_t> stream_cursor;
  std::atomic<std::int64_t> stream_position;
};

struct KnownOrigin {
  std::atomic<std::uint64_t> key;
  std::atomic<Reference> record;
};

/// It lies in memory that a forked child finds zeroed, and most of which is never touched.
struct Process {
  enum class State : std::uint8_t { unstarted, starting, on, off };

  std::atomic<State> state;
  pid_t pid;
  std::uint32_t generation;  ///< Higher than in the process that this was forked from.
  ProcessHeader* header;
  Text<PATH_MAX> path;

  std::atomic<std::uint64_t> next_sample_ticks;
  std::atomic<bool> is_sampling;
  std::uint64_t threads_runnable_ns;
  std::uint64_t peak_resident_bytes;

  /// Goes up whenever another process may have got copies of the descriptors.
  std::atomic<std::uint32_t> sharing;
  std::atomic<unsigned> files_end;  ///< None from here on is known.
  std::array<OpenFile, 65536> files;
  std::array<KnownOrigin, 4096> origins;
  std::array<std::atomic<std::uint64_t>, 16384> folders;  ///< For paths.cpp.

  /// False in the child of vfork, which has its parent's memory but descriptors of its own.
  bool is_caller() const;
};

/// Until one of these is called, `is_caller` needs no system call.
void expect_vfork();
void expect_shared_memory();

extern Process* this_process_state;
extern bool counts_cycles;

Process* start_recording();

/// Null unless this process is being recorded.
inline Process* recorded_process() {
  Process* process = this_process_state;
  if (process != nullptr && process->state.load(std::memory_order_acquire) == Process::State::on)
      [[likely]] {
    return process;
  }
  return start_recording();
}

/// Tells recordings apart. 0 if there is none.
std::uint64_t recording_id();

/// Between one and about four to a nanosecond.
inline std::uint64_t ticks_now() {
#ifdef __x86_64__
  if (counts_cycles) [[likely]]
    return __builtin_ia32_rdtsc();
#endif
  return read_clock(CLOCK_MONOTONIC);
}

Moment moment_now();

struct Block {
  std::byte* start = nullptr;
  std::uint64_t offset = 0;
  std::size_t size = 0;
};

/// Adds a block of at least `size` bytes to the file, and maps it. On failure it has no `start`,
/// and the header says why.
Block add_block(Process& process, std::size_t size);

}  // namespace perdure::recording
