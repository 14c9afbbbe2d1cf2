#pragma once

// Puts a store's caps, capacities and speed meters around its tiers. What the node's processes
// must agree on for that is in small files in the staging folder.

#include <memory>
#include <string_view>

#include "storage/store/store.hpp"

namespace perdure {

/// Such a file holds nothing that can't be found out again, so it may be deleted at any time.
bool is_gauge_file(std::string_view name);

/// `tier` is the store's tier of that role, which isn't staging. Does no I/O.
std::unique_ptr<Tier> add_gauges(std::unique_ptr<Tier> tier, const Store& store, Role role);

}  // namespace perdure
