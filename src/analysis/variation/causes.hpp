#pragma once

// Why the slower runs were slower.

#include <string>
#include <vector>

#include "analysis/variation/ledger.hpp"

namespace perdure::variation {

enum class CauseKind : std::uint8_t {
  slow_file,
  more_io,
  cold_cache,
  competing_process,
  straggler,
  computation,
  checkpoints,
  message_race,
  // These three get only the time that nothing above explains.
  communication,
  idle,
  unrecorded,
};

std::string_view name_of(CauseKind kind);

struct Cause {
  CauseKind kind = CauseKind::unrecorded;
  Growth growth;
  std::vector<TraceId> files;  ///< The worst first.
  TraceId operation = no_id;   ///< Those in which most of the time was lost, if there are any.
  TraceId phase = no_id;
  Change cpu;  ///< Of `growth.roles`, outside MPI.
  Change runnable;
  Change device_bytes;
};

struct Ranked {
  TraceId id = no_id;
  Growth growth;
};

/// Each list starts with the worst. Waiting for others counts only where nothing else explains it.
struct Blame {
  std::vector<Cause> causes;
  std::vector<Ranked> phases, roles, files, operations;
  Growth waiting;  ///< In MPI, for whatever reason.
};

/// `lengths` are the runs'.
Blame assign_blame(const Ledger& ledger, const Matching& matching, std::span<const double> lengths);

}  // namespace perdure::variation
