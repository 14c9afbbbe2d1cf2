#include "storage/tiers/pool_tier.hpp"

#include <gmock/gmock.h>

#include "base/location.hpp"
#include "memory/pool/server.hpp"
#include "storage/remote/url.hpp"
#include "support/sandbox.hpp"
#include "tier_conformance.hpp"

namespace perdure {
namespace {

class TierInPools final : public TierUnderTest {
 public:
  TierInPools(std::size_t count, const std::string& options, const std::string& folder = "") {
    for (std::size_t index = 0; index < count; ++index) {
      servers.push_back(
          *pool::start_server({.network = {*remote::secret_of("hush")}, .size = 24 * mib}));
      url += (index == 0 ? "" : ",") + servers.back()->address();
    }
    url += "/run" + options;
    tier_ = open(folder.empty() ? url : path_within(url, folder));
  }

  static std::unique_ptr<Tier> open(const std::string& path, const std::string& token = "hush") {
    return open_tier({.path = path, .credentials = {"PERDURE_POOL_TOKEN=" + token}});
  }

  Tier& tier() override { return *tier_; }

  std::vector<std::unique_ptr<pool::Server>> servers;
  std::string url = "pool://";

 private:
  std::unique_ptr<Tier> tier_;
};

TierKind pools_kind(std::string name, std::size_t count, const std::string& options,
                    const std::string& folder = "") {
  return {std::move(name), [=] { return std::make_unique<TierInPools>(count, options, folder); }};
}

INSTANTIATE_TEST_SUITE_P(Pool, TierConformance,
                         testing::Values(pools_kind("one", 1, ""),
                                         pools_kind("two copies, in a folder", 2, "", "own"),
                                         pools_kind("three with parity", 3, "?direct=false")));

TEST(PoolTier, ItsOwnLocationOpensItAgain) {
  TierInPools pools(2, "?parity=0", "own");
  ASSERT_OK(pools.tier().create());
  ASSERT_OK(pools.tier().put("a", bytes_of("text")));
  EXPECT_OK(TierInPools::open(pools.tier().locate(""))->get("a", kib));
  EXPECT_OK(TierInPools::open(pools.url)->get("own/a", kib));
  EXPECT_TRUE(pools.tier().facts()->in_memory);
}

TEST(PoolTier, AWrongSecretIsNotLetInOnAnotherTiersConnection) {
  TierInPools pools(1, "");
  ASSERT_OK(pools.tier().create());
  const auto listed = TierInPools::open(pools.url, "another")->list("");
  ASSERT_TRUE(listed.is(ErrorKind::denied));
  EXPECT_THAT(listed.error().message, testing::HasSubstr(pools.url));
}

TEST(PoolTier, ABadUrlIsAnErrorAtEachCall) {
  const auto tier = TierInPools::open("pool://127.0.0.1:1/run?parity=1");
  EXPECT_TRUE(tier->create().is(ErrorKind::invalid_argument));
  EXPECT_TRUE(tier->open("a").is(ErrorKind::invalid_argument));
}

}  // namespace
}  // namespace perdure
