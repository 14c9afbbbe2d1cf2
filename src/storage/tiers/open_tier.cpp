#include "storage/tiers/open_tier.hpp"

#include "storage/tiers/directory_tier.hpp"

namespace perdure {

std::unique_ptr<Tier> open_tier(const TierSource& source) {
  return make_directory_tier(*source.files, source.path);
}

}  // namespace perdure
