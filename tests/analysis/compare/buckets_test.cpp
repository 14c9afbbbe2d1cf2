#include "analysis/compare/buckets.hpp"

#include <gmock/gmock.h>

#include "support/file_size_limit.hpp"

namespace perdure::analysis {
namespace {

TEST(Buckets, FailAtTheFileSizeLimitAndLiveOn) {
  Buckets buckets(2);
  const Bytes record(3 * mib);
  ASSERT_TRUE(buckets.add(0, record).ok());
  const Status added = with_file_size_limit(mib, [&] { return buckets.add(0, record); });
  ASSERT_FALSE(added.ok());
  EXPECT_THAT(added.error().message, testing::HasSubstr("file too large"));
}

}  // namespace
}  // namespace perdure::analysis
