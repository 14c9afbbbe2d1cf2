#pragma once

// A writer doesn't read the chunks that it reuses, so readers tell it which packs are damaged.

#include <set>
#include <string>

#include "storage/format/names.hpp"
#include "storage/tiers/tier.hpp"

namespace perdure {

/// `pack` is as pack_reference gives it, here and below.
Status note_damage(Tier& tier, const Series& series, const std::string& pack);
/// For a pack that has been repaired or deleted. A note that was left unfinished goes too.
Status forget_damage(Tier& tier, const Series& series, const std::string& pack);
/// An unfinished note counts, since its writer had found the damage.
Result<std::set<std::string>> list_damaged_packs(Tier& tier, const Series& series);

}  // namespace perdure
