#include "storage/tiers/shared_block.hpp"

#include <gtest/gtest.h>

#include "support/file_size_limit.hpp"
#include "support/sandbox.hpp"

namespace perdure {
namespace {

TEST(SharedBlock, IsPrivateWhileTheFileSizeLimitIsTooLow) {
  const Sandbox sandbox;
  SharedBlock block(sandbox.memory() + "/block", 4096);
  const auto is_shared = [&] { return block.view<int>(SharedBlock::IfAbsent::create).is_shared; };
  EXPECT_FALSE(with_file_size_limit(1024, is_shared));
  EXPECT_TRUE(is_shared());
}

}  // namespace
}  // namespace perdure
