#include "checkpoint/redundancy/stripes.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <numeric>
#include <random>

#include "checkpoint/redundancy/atlas.hpp"

namespace perdure {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;

/// A job whose ranks have just taken a write, each with an image of `size` bytes.
struct PlannedJob {
  PlannedJob(Scheme wanted, const std::vector<std::uint32_t>& ranks_per_domain) {
    for (std::uint32_t domain = 0; domain < ranks_per_domain.size(); ++domain) {
      domain_of.insert(domain_of.end(), ranks_per_domain[domain], domain);
    }
    std::vector<std::uint32_t> homes(domain_of.size());
    std::iota(homes.begin(), homes.end(), 0);
    scheme = fit_scheme(wanted, static_cast<std::uint32_t>(ranks_per_domain.size()));
    stripes = plan_stripes(scheme, domain_of, homes);
    for (auto& pieces : stripes.by_rank) {
      for (ParityPiece& piece : pieces) {
        for (Segment& segment : piece.stripe) segment.print = {size};
      }
    }
  }

  /// The shards that are lost with the domains in a mask.
  std::vector<std::uint32_t> lost_with(std::uint32_t domains) const {
    Atlas atlas(static_cast<std::uint32_t>(domain_of.size()));
    for (std::uint32_t rank = 0; rank < domain_of.size(); ++rank) {
      if ((domains >> domain_of[rank] & 1) != 0) continue;
      Inventory inventory{{rank}};
      for (const ParityPiece& piece : stripes.by_rank[rank])
        inventory.pieces.push_back({{}, 0, piece});
      atlas.add(domain_of[rank], inventory);
    }
    return atlas.lost();
  }

  static constexpr std::uint64_t size = 1'000'003;
  std::vector<std::uint32_t> domain_of;
  Scheme scheme;
  Stripes stripes;
};

TEST(Stripes, CoverEveryLossOfUpToMDomainsWhateverTheirNumberAndSizes) {
  std::mt19937 random(1);
  for (std::uint32_t domains = 2; domains <= 11; ++domains) {
    for (const Scheme wanted : {Scheme{1, 1}, {3, 1}, {2, 2}, {4, 2}, {2, 3}}) {
      std::vector<std::uint32_t> sizes(domains);
      for (std::uint32_t& ranks : sizes) ranks = 1 + random() % 3;
      const PlannedJob job(wanted, sizes);
      for (std::uint32_t lost = 0; lost < 1U << domains; ++lost) {
        if (std::cmp_greater(std::popcount(lost), job.scheme.parity)) continue;
        ASSERT_THAT(job.lost_with(lost), IsEmpty())
            << wanted.data << '+' << wanted.parity << " on " << domains << " without " << lost;
      }
    }
  }
}

TEST(Stripes, DoNotCoverMoreInOneGroup) {
  EXPECT_THAT(PlannedJob({4, 2}, {1, 1, 1, 1, 1, 1}).lost_with(0b10101),
              testing::ElementsAre(0, 2, 4));
}

TEST(Stripes, PutNeighboursInDifferentGroups) {
  EXPECT_THAT(PlannedJob({3, 1}, std::vector(12, 2U)).lost_with(0b1110000), IsEmpty());
}

TEST(Stripes, TakeMOverKOfTheSpaceOnEveryRankForAnyNumberOfDomains) {
  for (std::uint32_t domains = 6; domains < 20; ++domains) {
    const PlannedJob job({4, 2}, std::vector(domains, 2U));
    for (const auto& pieces : job.stripes.by_rank) {
      std::uint64_t bytes = 0;
      for (const ParityPiece& piece : pieces) bytes += piece.size();
      EXPECT_NEAR(static_cast<double>(bytes), PlannedJob::size / 2.0, 4);
    }
  }
}

TEST(Scheme, KeepsItsParityAsLongAsItCanAndSaysWhatIsCovered) {
  EXPECT_EQ(fit_scheme(std::nullopt, 1), Scheme{});
  EXPECT_EQ(fit_scheme(std::nullopt, 2), (Scheme{1, 1}));
  EXPECT_EQ(fit_scheme(std::nullopt, 500), (Scheme{7, 1}));
  EXPECT_EQ(fit_scheme(Scheme{6, 2}, 5), (Scheme{3, 2}));
  EXPECT_EQ(fit_scheme(Scheme{6, 2}, 2), (Scheme{1, 1}));
  EXPECT_EQ(describe_shortfall(std::nullopt, 2) + describe_shortfall(Scheme{6, 2}, 8), "");
  EXPECT_THAT(describe_shortfall(Scheme{6, 2}, 2),
              AllOf(HasSubstr("rs:6+2 needs 8"), HasSubstr("partner"), HasSubstr("any 1")));
  EXPECT_THAT(describe_shortfall(Scheme{3, 1}, 1), HasSubstr("only a shared tier"));
}

TEST(ParityName, IsReadOnlyAsItIsSpelt) {
  EXPECT_EQ(parse_parity_file("12-00000000000000ff.parity"), (ParityName{12, 255}));
  for (const char* other : {"", "12", "12-ff.parity", "012-00000000000000ff.parity", "0-3.pack"}) {
    EXPECT_EQ(parse_parity_file(other), std::nullopt) << other;
  }
}

}  // namespace
}  // namespace perdure
