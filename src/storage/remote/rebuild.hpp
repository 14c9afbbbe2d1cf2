#pragma once

#include <memory>

#include "storage/remote/client.hpp"

namespace perdure::remote {

struct RebuildReport {
  std::uint64_t objects = 0;
  std::uint64_t rebuilt = 0;      ///< Those that lacked a piece.
  std::uint64_t bytes = 0;        ///< Of those pieces.
  std::vector<std::string> lost;  ///< The keys of those with too few sound pieces.
};

/// Gives each pool the pieces that it lacks, and tells it of the removals that it missed. All pools
/// must answer. Others may use the objects meanwhile.
Result<RebuildReport> rebuild_objects(const std::shared_ptr<Client>& client, bool is_dry_run);

struct ErasedName {
  std::uint64_t objects = 0;
  std::uint64_t bytes = 0;
  std::uint64_t table_bytes = 0;
};

/// Removes all of a name's objects and tables from all of its pools, which must answer, and the
/// name itself.
Result<ErasedName> erase_name(Client& client, bool is_dry_run);

}  // namespace perdure::remote
