#include "checkpoint/stopping/record.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include "checkpoint/stopping/mailbox.hpp"
#include "support/file_size_limit.hpp"
#include "support/sandbox.hpp"

namespace perdure {
namespace {

struct LaterOrder {
  bool gives_back = true;
  std::vector<std::string> novelty{"a", ""};

  static void fields(auto& self, auto&& field) {
    field("gives_back", self.gives_back);
    field("novelty", self.novelty);
  }
};

TEST(Record, FieldsThatAreUnknownOrAbsentArePassedOver) {
  Order order{.keeps_nodes = true};
  ASSERT_TRUE(record::from_text(record::to_text(LaterOrder{}), order));
  EXPECT_TRUE(order.gives_back && order.keeps_nodes);
}

TEST(Record, NestsAndRefusesEveryTruncation) {
  Report report{.version = Milestone{"heat", 40, WallTime(std::chrono::hours(9))}};
  report.pace.tiers = {{"flash"}, {"persistent", false, true, 7}};
  const std::string text = record::to_text(report);
  Report back;
  ASSERT_TRUE(record::from_text(text, back));
  EXPECT_EQ(record::to_text(back), text);
  for (std::size_t size = 0; size < text.size(); ++size) {
    EXPECT_FALSE(record::from_text(text.substr(0, size), back)) << size;
  }
}

TEST(Record, DamageAndLinksAreRefused) {
  const Sandbox sandbox;
  const std::string path = sandbox.disk() + "/order";
  ASSERT_OK(record::write(path, Order{}, record::owner_only));
  uid_t author = 0;
  ASSERT_EQ(::symlink(path.c_str(), (path + "-soft").c_str()), 0);
  EXPECT_FALSE(record::read<Order>(path + "-soft", &author).ok());
  ASSERT_EQ(::link(path.c_str(), (path + "-hard").c_str()), 0);
  EXPECT_TRUE(record::read<Order>(path + "-hard", &author).is(ErrorKind::damaged));
  flip_bit(path, 20);
  EXPECT_TRUE(record::read<Order>(path).is(ErrorKind::damaged));
}

TEST(Record, FailsAtTheFileSizeLimitAndLivesOn) {
  const Sandbox sandbox;
  const auto write = [&] {
    return record::write(sandbox.disk() + "/order", Order{}, record::owner_only);
  };
  EXPECT_FALSE(with_file_size_limit(0, write).ok());
}

TEST(Record, AStoresAddressTravelsWithoutSecrets) {
  StoreAddress address{.persistent = "s3://bucket", .credentials = {"AWS_SECRET_ACCESS_KEY=hush"}};
  EXPECT_THAT(pack_address(address), testing::Not(testing::HasSubstr("hush")));
  EXPECT_EQ(unpack_address(pack_address(address))->persistent, "s3://bucket");
  address.policy.modules = {{"encrypt", "/lib/e.so", {{"key", "hush"}}}};
  EXPECT_FALSE(unpack_address(pack_address(address)));
}

}  // namespace
}  // namespace perdure
