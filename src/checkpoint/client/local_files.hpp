#pragma once

// What an application may have made or deleted on its node's tiers.

#include <string>

#include "checkpoint/client/membership.hpp"

namespace perdure {

/// Deletes this rank's shards and parity of a series from all tiers but the persistent one. Pinned
/// writes stay.
Status discard_local_copies(const Membership& member, const Series& series);

/// See Session::make_routed_folder.
Result<std::string> make_routed_folder(const Store& store);

}  // namespace perdure
