#pragma once

// A rank's state at one checkpoint, which says in itself what all of its bytes should be.

#include <vector>

#include "checkpoint/client/session.hpp"
#include "site.hpp"

namespace perdure {

/// A small region with the stamp, and the layout's `shard_bytes` in one or more others.
std::vector<RegionData> stamped_state(std::size_t stamp, std::uint32_t rank, const Layout& layout);

/// Reads a whole shard and returns its stamp. Any byte that was not written with it is an error.
Result<std::size_t> read_stamp(ShardReader& reader, std::uint32_t rank, const Layout& layout);

}  // namespace perdure
