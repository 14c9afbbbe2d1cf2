#pragma once

// What a run did, in the terms that all kinds of trace are read into.

#include <cstdint>
#include <string>
#include <string_view>

namespace perdure {

/// One call can show in several layers, such as `mpiio` and then `posix`, so the times and bytes of
/// different layers don't add up.
enum class Layer : std::uint8_t {
  posix,
  stdio,
  mpiio,
  mpi,
  perdure,  ///< Checkpoints, flushes and restores.
  phase,    ///< A span that the program marked.
  other,
};

enum class Effect : std::uint8_t { open, close, read, write, seek, stat, sync, wait, other };

std::string_view name_of(Layer layer);
std::string_view name_of(Effect effect);

struct Operation {
  Layer layer = Layer::other;
  Effect effect = Effect::other;
  std::string name;  ///< "pread", "MPI_Recv", "checkpoint", or the phase's.
};

/// An index into a run's processes, operations, files or call sites.
using TraceId = std::int32_t;
inline constexpr TraceId no_id = -1;

struct TracedProcess {
  std::string host;
  std::int64_t pid = 0;
  /// In MPI_COMM_WORLD, or as the launcher or trace numbers them. -1 for none.
  std::int32_t rank = -1;
  std::string command;
};

/// One call or span, or `calls` like ones taken together.
struct TraceEvent {
  /// Darshan has exact totals, and beside them a timeline that may be incomplete.
  enum class Use : std::uint8_t { both, totals_only, timeline_only };

  std::int64_t start_ns = 0;  ///< Since 1970, or since any one moment of the run.
  std::int64_t end_ns = 0;
  std::int64_t busy_ns = 0;  ///< Inside the calls. For a single one, `end_ns - start_ns`.
  std::int64_t calls = 1;
  std::int64_t bytes = 0;
  std::int64_t offset = -1;  ///< Where in the file the bytes start, or -1 if that isn't known.
  TraceId process = no_id;   ///< None for a total over all ranks.
  std::int32_t thread = 0;   ///< Any number that tells a process's threads apart.
  TraceId operation = no_id;
  TraceId file = no_id;
  TraceId site = no_id;
  std::int32_t sender = -1;  ///< The rank that a wildcard receive matched.
  Use use = Use::both;
};

/// What a process had used by some time. All but `resident_bytes` count from its start.
struct UsageSample {
  TraceId process = no_id;
  std::int64_t time_ns = 0;
  std::int64_t cpu_ns = 0;
  std::int64_t runnable_ns = 0;  ///< Ready to run, but waiting for a core.
  std::int64_t resident_bytes = 0;
  std::int64_t device_bytes_read = 0;  ///< From the device, not the cache.
  std::int64_t device_bytes_written = 0;
};

struct RunFacts {
  std::string source;  ///< "perdure", "darshan", "dftracer" or "chrome".
  std::string command;
  std::int64_t ranks = 0;     ///< 0 if the trace doesn't say, and its processes must be counted.
  std::int64_t start_ns = 0;  ///< Both 0 if the trace doesn't say, and its events must tell.
  std::int64_t end_ns = 0;
};

}  // namespace perdure
