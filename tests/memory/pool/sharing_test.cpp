#include "storage/remote/sharing.hpp"

#include <thread>

#include "pool_fixture.hpp"
#include "storage/remote/rebuild.hpp"
#include "support/fake_clock.hpp"

namespace perdure::pool {
namespace {

using remote::Publisher;
using remote::Subscriber;

class Sharing : public PoolTest, public ::testing::WithParamInterface<std::size_t> {
 protected:
  Sharing() { start(GetParam()); }
  std::shared_ptr<Client> client() { return connect(GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Pools, Sharing, ::testing::Values(1, 2, 3));

TEST_P(Sharing, AReaderKeepsItsCopyOnlyWithinItsBounds) {
  using std::chrono::seconds;
  FakeClock clock;
  Subscriber reader(client(), "key", clock);
  const auto version = [&](const remote::Staleness& bound) {
    return must(reader.read(bound)).version;
  };
  EXPECT_TRUE(reader.read({}).is(ErrorKind::not_found));
  const auto writer = must(Publisher::open(client(), "key"));
  EXPECT_EQ(must(writer->publish(bytes_of("one"))), 1U);
  EXPECT_EQ(version({.versions = 2}), 1U);
  for (const char* next : {"two", "three"}) ASSERT_OK(writer->publish(bytes_of(next)));
  EXPECT_EQ(text_of(must(reader.read({.versions = 2})).bytes), "one");
  EXPECT_EQ(text_of(must(reader.read({.versions = 1})).bytes), "three");

  ASSERT_OK(writer->publish(bytes_of("four")));
  clock.sleep(seconds(4));
  EXPECT_EQ(version({.versions = 1}), 3U);
  EXPECT_EQ(version({.age = seconds(5)}), 3U);
  clock.sleep(seconds(2));
  EXPECT_EQ(version({.age = seconds(5)}), 4U);
  ASSERT_OK(writer->publish(bytes_of("five")));
  EXPECT_EQ(version({.versions = 9, .age = seconds(9), .at_least = 5}), 5U);
  EXPECT_TRUE(
      reader.read({.at_least = 6, .wait = std::chrono::microseconds(99)}).is(ErrorKind::timeout));
}

TEST_P(Sharing, ReadersSeeWholeVersionsInOrderWhileTheWriterRaces) {
  constexpr std::uint64_t last = 60;
  const auto follow = [&] {
    Subscriber reader(client(), "key");
    for (std::uint64_t seen = 0; seen < last;) {
      const auto got = reader.read({.at_least = seen + 1});
      ASSERT_OK(got);
      ASSERT_GT(got->version, seen);
      seen = got->version;
      ASSERT_TRUE(same_bytes(got->bytes, seeded_bytes(9000 + seen, seen)));
    }
  };
  const auto writer = must(Publisher::open(client(), "key"));
  const std::jthread one(follow), other(follow);
  for (std::uint64_t version = 1; version <= last; ++version) {
    ASSERT_OK(writer->publish(seeded_bytes(9000 + version, version)));
  }
}

TEST_P(Sharing, OnlyOneWritesAndTheNextGoesOnCounting) {
  auto first = must(Publisher::open(client(), "key"));
  ASSERT_OK(first->publish(bytes_of("first")));
  const auto other = client();
  EXPECT_TRUE(Publisher::open(other, "key").is(ErrorKind::busy));
  EXPECT_TRUE(remote::put_object(other, "key", bytes_of("x")).is(ErrorKind::busy));
  EXPECT_TRUE(remote::remove_object(*other, "key").is(ErrorKind::busy));
  EXPECT_EQ(text(other, "key"), "first");
  first.reset();
  EXPECT_EQ(must(must(Publisher::open(other, "key"))->publish({})), 2U);
}

TEST_P(Sharing, AWriterThatHasLostItsLeaseIsFencedOffForGood) {
  const auto old = must(Publisher::open(connect(url_of(GetParam()), &network.node("old")), "key"));
  ASSERT_OK(old->publish(bytes_of("old")));
  network.cut("old");
  const auto other = client();
  std::unique_ptr<Publisher> next;
  ASSERT_TRUE(eventually([&] {
    auto opened = Publisher::open(other, "key");
    if (opened.ok()) next = *std::move(opened);
    return next != nullptr;
  }));
  ASSERT_OK(next->publish(bytes_of("new")));
  next.reset();
  network.heal_all();
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(outcome_of(old->publish(bytes_of("late"))), HasSubstr("fenced off"));
  }
  EXPECT_EQ(text(other, "key"), "new");
}

TEST_F(PoolTest, AWriterGoesOnWithoutOnePoolAndTakesItBackIn) {
  start(3);
  const auto writer = must(Publisher::open(connect(3), "key"));
  for (std::size_t lost = 0; lost < 3; ++lost) {
    restart(lost);
    ASSERT_TRUE(eventually([&] {
      EXPECT_OK(writer->publish(bytes_of(std::to_string(lost))));
      return used(lost) > 0;
    }));
    EXPECT_EQ(text(connect(3), "key"), std::to_string(lost));
    ASSERT_OK(remote::rebuild_objects(connect(3), false));
  }
}

TEST_F(PoolTest, OfTwoCopiesOneIsTooFewForANewWriterSinceTheOldMayHaveTheOther) {
  start(2);
  const auto client = connect(2);
  servers[0].reset();
  EXPECT_THAT(outcome_of(Publisher::open(client, "key")), HasSubstr("it takes 2 of the 2 pools"));
}

}  // namespace
}  // namespace perdure::pool
