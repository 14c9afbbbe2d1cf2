#pragma once

#include <functional>
#include <string_view>

#include "storage/store/store.hpp"

namespace perdure {

/// A calibration writes files with transient names into this folder of a tier, and removes both.
inline constexpr std::string_view calibration_folder = "perdure.calibration";
inline constexpr std::string_view calibration_suffix = ".probe";

/// Gives Store::write_speed a start on the named tiers and the first flush target, where nothing
/// has been measured yet. Each takes about 200 ms and holds at most 32 MiB, within its cap and a
/// quarter of its room. It leaves a tier as soon as anything on the node writes there for real,
/// and clears what a calibration that died has left. `stop` is asked often, on this thread only.
/// A tier that fails doesn't keep the others from being measured.
Status calibrate_tiers(const Store& store, const std::function<bool()>& stop);

/// The same for one tier, whatever is known of it.
Status recalibrate_tier(const Store& store, Role role, const std::function<bool()>& stop);

}  // namespace perdure
