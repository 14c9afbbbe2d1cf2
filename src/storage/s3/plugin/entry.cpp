// All that the plug-in exports. storage/tiers/s3_plugin.hpp has the contract.

#include "storage/s3/s3_tier.hpp"

extern "C" {

[[gnu::visibility("default")]] const char* perdure_s3_release() noexcept {
  return perdure::s3_plugin_release;
}

[[gnu::visibility("default")]] void perdure_s3_open(const perdure::BucketSource* source,
                                                    perdure::OpenedBucket* opened) noexcept {
  *opened = perdure::without_exceptions([&] { return perdure::s3::make_tier(*source); });
}
}
