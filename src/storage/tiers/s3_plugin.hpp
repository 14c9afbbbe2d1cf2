#pragma once

// What the S3 plug-in and its loader agree on. C++ objects pass between the two, so they must come
// from one release. No exception does.

#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "storage/tiers/tier.hpp"

namespace perdure {

struct BucketSource {
  std::string url;                       ///< "s3://bucket" or "s3://bucket/prefix".
  std::vector<std::string> environment;  ///< "NAME=value". The process's own is never read.
  Clock* clock = &real_clock();
  Duration timeout = std::chrono::minutes(10);  ///< The setting of that name.
};

using OpenedBucket = Result<std::unique_ptr<Tier>>;

/// Raise the last number when Tier or this file changes within a release.
inline constexpr const char* s3_plugin_release = PERDURE_VERSION_TEXT ", interface 1";

}  // namespace perdure

extern "C" {
/// Reads the profile files, and sends no request.
using PerdureS3Open = void(const perdure::BucketSource* source, perdure::OpenedBucket* opened);
}
