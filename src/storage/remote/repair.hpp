#pragma once

// Bringing pools up to date on one key. Errors give the cause alone.

#include "storage/remote/survey.hpp"

namespace perdure::remote {

struct Repaired {
  bool is_lost = false;
  std::uint32_t pieces = 0;
  std::uint64_t bytes = 0;
};

/// Gives the pools that answer the piece that they lack, or the removal that they have missed.
/// With `needs_all`, one that doesn't answer is an error.
Result<Repaired> repair_key(Client& client, const std::string& key, bool needs_all,
                            bool is_dry_run);

/// After a write that only the pools of `reached` have. Another may be back already, and even have
/// been rebuilt, so it is given the write too. Those that are still away are noted as behind.
void catch_up(Client& client, const std::string& key, const Sessions& reached);

}  // namespace perdure::remote
