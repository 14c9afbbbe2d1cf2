#pragma once

#include <memory>
#include <string>
#include <vector>

#include "storage/tiers/s3_plugin.hpp"

namespace perdure {

/// The variables of this process that an S3 tier reads, with their paths made absolute, so that
/// they mean the same in another. It holds secrets, and is never empty.
std::vector<std::string> aws_environment_of_process();

/// A tier in an S3 bucket. Does no I/O: its first use loads the plug-in.
std::unique_ptr<Tier> make_bucket_tier(BucketSource source);

}  // namespace perdure
