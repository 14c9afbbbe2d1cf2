#pragma once

#include <memory>
#include <vector>

#include "storage/format/region.hpp"
#include "training/models/site.hpp"

namespace perdure::models {

struct FetchedRegion {
  std::shared_ptr<const RegionInfo> info;
  std::shared_ptr<std::byte> bytes;
};

struct Fetched {
  Model model;
  std::vector<FetchedRegion> regions;
};

/// All of a model, checked: from this node, another, or the persistent tier, whichever first has it
/// whole.
Result<Fetched> fetch_model(const Site& site, const Model& model);

}  // namespace perdure::models
