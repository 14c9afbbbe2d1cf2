#pragma once

// Which ranks hold parity of which shards. No I/O.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "storage/format/parity.hpp"

namespace perdure {

/// What a job in that many failure domains gets. It keeps as much of the parity as it can, at the
/// cost of space. Unset `wanted` is `auto`.
Scheme fit_scheme(std::optional<Scheme> wanted, std::uint32_t domains);

/// The warning for a job that gets less than it asked for, or "".
std::string describe_shortfall(std::optional<Scheme> wanted, std::uint32_t domains);

struct Stripes {
  std::uint64_t layout = 0;                       ///< The same only for the same pieces.
  std::vector<std::vector<ParityPiece>> by_rank;  ///< What each of the job's ranks holds.
};

/// `domain_of` has each rank's failure domain, numbered from 0 with none left out. `home_of` has,
/// for each shard, a rank whose node has it. `scheme` comes from fit_scheme, and has parity.
///
/// The domains form groups of at least K+M, and neighbours, which tend to fail together, go to
/// different groups. Each shard is cut into K segments. A window of K+M domains slides round the
/// group: at each step, its first M hold parity over one segment from each of the others. A domain
/// with several ranks does that once for each.
Stripes plan_stripes(Scheme scheme, std::span<const std::uint32_t> domain_of,
                     std::span<const std::uint32_t> home_of);

}  // namespace perdure
