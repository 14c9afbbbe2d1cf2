#pragma once

// How a process starts its node's keeper, as `perdured --for-models`.

#include <functional>
#include <string>

#include "base/settings.hpp"
#include "training/models/site.hpp"

namespace perdure::models {

/// Returns once the keeper can be reached. `busy` if the node has one already.
using Launch = std::function<Status()>;

/// The keeper gets the environment and the folder that this process has now.
Launch launcher_of(SettingsSources sources, const Site& site);

/// The keeper's side: reads what to serve from standard input, which is a socket.
Result<Site> read_launch_order();
/// Lets the launcher go on.
void report_launch(const Status& outcome);

}  // namespace perdure::models
