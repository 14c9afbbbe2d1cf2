#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "output/json.hpp"
#include "storage/format/region.hpp"

namespace perdure::cli {

struct ListedRegion {
  std::uint32_t rank = 0;
  std::shared_ptr<const RegionInfo> info;
};

Json::Object region_json(const ListedRegion& region);

void print_regions(const std::vector<ListedRegion>& regions);

}  // namespace perdure::cli
