#include "storage/tiers/open_tier.hpp"

#include "base/location.hpp"
#include "storage/tiers/bucket_tier.hpp"
#include "storage/tiers/directory_tier.hpp"
#include "storage/tiers/pool_tier.hpp"

namespace perdure {

std::unique_ptr<Tier> open_tier(const TierSource& source) {
  if (is_pool_url(source.path)) return make_pool_tier(source);
  if (!is_s3_url(source.path)) return make_directory_tier(*source.files, source.path);
  return make_bucket_tier(
      {source.path, source.credentials.empty() ? aws_environment_of_process() : source.credentials,
       source.clock, source.timeout});
}

}  // namespace perdure
