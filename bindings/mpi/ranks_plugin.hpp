#pragma once

// What libperdure-ranks.so offers to a program that doesn't link MPI.

#include <perdure/group.h>

namespace perdure {

struct RanksPlugin {
  /// Starts MPI, and fills in the group of all its ranks. Returns null, or else why it failed.
  const char* (*join)(perdure_group* group);
  /// Waits for all ranks, and ends MPI.
  void (*leave)();
  /// Ends all ranks with that exit status.
  void (*abort)(int status);
};

/// The name of the plug-in's one RanksPlugin. Its number changes with that struct.
inline constexpr const char* ranks_plugin_symbol = "perdure_ranks_1";

}  // namespace perdure
