#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace perdure {

struct MemoryFacts {
  std::uint64_t limit_bytes = 0;     ///< The job's memory: its tightest cgroup limit, or all RAM.
  std::uint64_t headroom_bytes = 0;  ///< What can still be taken, counting page cache as free.
};

/// Reads /proc and the cgroup (v1 or v2) of this process, below `root`, which tests replace.
MemoryFacts memory_facts(const std::string& root = "");

std::string host_name();

/// This process's arguments, joined by spaces. The program and any absolute path among them are
/// cut to their last component, since stores hold no absolute paths. The value of an option that is
/// named like a secret is left out.
std::string command_line();

/// The same for `arguments` that each end in a null character, as in /proc.
std::string describe_arguments(std::string_view arguments);

/// The scheduler's id of this job (PERDURE_JOB_ID, Slurm, PBS, LSF, Flux, SGE), or "".
std::string scheduler_job_id();

/// This job's index in a job array, or "".
std::string job_array_index();

/// From the kernel's generator.
std::uint64_t random_id();

/// Names a process in a file name, so that others can tell when it has ended.
struct ProcessId {
  std::uint64_t machine = 0;  ///< Equal for processes of one boot and PID namespace.
  std::uint32_t pid = 0;

  bool operator==(const ProcessId&) const = default;
};

ProcessId this_process();

/// The memory that a process on this machine has mapped and resident; 0 if it has ended.
std::uint64_t resident_bytes(std::uint32_t pid);

/// When a process on this machine began, in ticks since the boot, which tells it from a later one
/// with its number.
std::optional<std::uint64_t> start_ticks(std::uint32_t pid);

/// Whether it still runs (a zombie does not), or nothing if it is on another machine.
std::optional<bool> is_running(ProcessId process);

}  // namespace perdure
