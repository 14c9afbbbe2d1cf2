#include "memory/pool/backing.hpp"

#include <gtest/gtest.h>

#include "support/file_size_limit.hpp"
#include "support/sandbox.hpp"

namespace perdure::pool {
namespace {

TEST(Backing, KeepsWithinTheFileSizeLimit) {
  const Sandbox sandbox;
  for (const Source& source : {Source{}, Source{.path = sandbox.disk() + "/pool"}}) {
    const auto lend = [&](std::uint64_t size) {
      return with_file_size_limit(8 * mib, [&]() -> Status {
        PERDURE_ASSIGN(const auto backing, Backing::open(source, size));
        return backing->take({backing->span().offset, size});
      });
    };
    EXPECT_TRUE(lend(mib).ok());
    EXPECT_FALSE(lend(16 * mib).ok());
  }
}

}  // namespace
}  // namespace perdure::pool
