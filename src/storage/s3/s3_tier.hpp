#pragma once

#include "storage/tiers/s3_plugin.hpp"

namespace perdure::s3 {

/// Reads the profile files, and sends no request. Nothing of the tier's throws.
OpenedBucket make_tier(const BucketSource& source);

}  // namespace perdure::s3
