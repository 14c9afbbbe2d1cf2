#include "checkpoint/staging/kept_slots.hpp"

#include <gmock/gmock.h>

namespace perdure {
namespace {

TEST(KeptSlots, AVersionThatIsPassedOverNeitherGivesWayNorSupersedes) {
  const Series series{"a"};
  const auto write = [](std::uint64_t version) { return WriteId{{1, 1}, version, version, 1}; };
  KeptSlots kept;
  for (const std::uint64_t version : {1, 2, 3, 4, 5}) {
    kept.add({series, write(version), 0}, 10);
    kept.supersede(series, write(version));
  }
  for (const std::uint64_t version : {5, 4, 1}) kept.pass_over(series, write(version));
  EXPECT_EQ(kept.bytes(), 20U);
  EXPECT_TRUE(kept.take_oldest(/*in_need=*/true).value().write == write(2));
  EXPECT_FALSE(kept.take_oldest(/*in_need=*/true));
}

}  // namespace
}  // namespace perdure
