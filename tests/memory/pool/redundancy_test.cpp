#include <thread>

#include "pool_fixture.hpp"
#include "storage/remote/rebuild.hpp"

namespace perdure::pool {
namespace {

using remote::put_object;

struct Spread {
  std::size_t pools = 0;
  std::size_t parity = 0;
};

class Redundant : public PoolTest, public ::testing::WithParamInterface<Spread> {
 protected:
  Redundant() { start(pools); }

  remote::Url url(const std::string& more = "") const {
    return url_of(pools, fmt::format("test?parity={}&{}", parity, more));
  }

  const std::size_t pools = GetParam().pools;
  const std::size_t parity = GetParam().parity;
};

INSTANTIATE_TEST_SUITE_P(Pools, Redundant,
                         ::testing::Values(Spread{2, 1}, Spread{3, 1}, Spread{3, 2}, Spread{5, 2}),
                         [](const auto& one) {
                           return fmt::format("{}_with_parity_{}", one.param.pools,
                                              one.param.parity);
                         });

TEST_P(Redundant, MemoryOutlivesEveryPoolInTurnWhileItIsWritten) {
  constexpr std::uint64_t size = 300 * page;
  const auto memory =
      must(remote::borrow(connect(url(pools == 3 ? "" : "direct=false")), size, page));
  Bytes expected = seeded_bytes(size, 1);
  ASSERT_OK(memory->write(0, expected));
  std::uint64_t round = 0;
  const auto use_a_page = [&] {
    const std::uint64_t at = ++round * 37 % 300 * page;
    Bytes seen(page);
    EXPECT_OK(memory->read(at, seen));
    EXPECT_TRUE(same_bytes(seen, ByteView(expected).subspan(at, page)));
    std::ranges::copy(seeded_bytes(page, round), &expected[at]);
    EXPECT_OK(memory->write(at, ByteView(expected).subspan(at, page)));
  };
  for (std::size_t first = 0; first < pools; first += parity) {
    for (std::size_t lost = 0; lost < parity; ++lost) servers[(first + lost) % pools].reset();
    use_a_page();
    EXPECT_EQ(memory->margin(), 0);
    for (std::size_t lost = 0; lost < parity; ++lost) restart((first + lost) % pools);
    ASSERT_TRUE(eventually([&] {
      use_a_page();
      return memory->margin() == static_cast<int>(parity);
    }));
  }
  EXPECT_TRUE(same_bytes(read_all(*memory, size), expected));

  for (std::size_t lost = 0; lost <= parity; ++lost) servers[lost].reset();
  EXPECT_THAT(outcome_of(memory->read(0, expected)), HasSubstr(addresses[0]));
  EXPECT_LT(memory->margin(), 0);
}

TEST_P(Redundant, ObjectsOutliveEveryPoolInTurnIfTheyAreRebuilt) {
  const auto client = connect(url());
  const std::vector<std::size_t> sizes{0, 1, 3 * page, 700 * kib + 5};
  for (const std::size_t size : sizes) {
    ASSERT_OK(put_object(client, fmt::format("in/{}", size), seeded_bytes(size, size)));
  }
  for (std::size_t first = 0; first < pools; first += parity) {
    for (std::size_t lost = 0; lost < parity; ++lost) restart((first + lost) % pools);
    const auto fresh = connect(url());
    EXPECT_EQ(must(remote::rebuild_objects(fresh, true)).rebuilt, sizes.size());
    EXPECT_EQ(must(remote::rebuild_objects(fresh, false)).rebuilt, sizes.size());
    EXPECT_EQ(must(remote::rebuild_objects(fresh, false)).rebuilt, 0U);
  }
  for (std::size_t lost = 0; lost < parity; ++lost) servers[lost].reset();
  for (const std::size_t size : sizes) {
    EXPECT_TRUE(
        same_bytes(must(get(client, fmt::format("in/{}", size))), seeded_bytes(size, size)));
  }
  Bytes range(2 * page + 1);
  ASSERT_OK(must(remote::open_object(client, "in/716805"))->read(page + 7, range));
  EXPECT_TRUE(
      same_bytes(range, ByteView(seeded_bytes(716805, 716805)).subspan(page + 7, range.size())));
}

TEST_P(Redundant, APoolThatWasFrozenBringsNothingOldBack) {
  const auto client = connect(url());
  ASSERT_OK(put_object(client, "replaced", bytes_of("old")));
  ASSERT_OK(put_object(client, "removed", bytes_of("old")));
  network.skip_waits();
  network.freeze(addresses[0]);
  ASSERT_OK(put_object(client, "replaced", bytes_of("new")));
  ASSERT_OK(remote::remove_object(*client, "removed"));
  EXPECT_THAT(sandbox.take_log(), ::testing::Contains(HasSubstr("going on without pool")));
  network.heal_all();

  const auto later = connect(url());
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(text(later, "replaced"), "new");
    EXPECT_TRUE(get(later, "removed").is(ErrorKind::not_found));
    EXPECT_EQ(must(remote::list_objects(*later, "")).size(), 1U);
    ASSERT_OK(remote::rebuild_objects(later, false));
  }
  EXPECT_TRUE(eventually([&] { return used(0) == page; }));
}

TEST_P(Redundant, APoolThatDiesWithinAnUploadOrAReadCostsNothing) {
  const auto client = connect(url("direct=false"));
  const Bytes bytes = seeded_bytes(900 * kib, 1);
  network.cut(addresses[0], 100 * kib);
  const auto upload = must(remote::begin_upload(client, "a"));
  for (std::size_t at = 0; at < bytes.size(); at += 100 * kib + 1) {
    ASSERT_OK(
        upload->append(ByteView(bytes).subspan(at, std::min(100 * kib + 1, bytes.size() - at))));
  }
  ASSERT_OK(upload->commit(false));
  EXPECT_TRUE(network.has_struck(addresses[0]));
  network.heal_all();
  ASSERT_OK(remote::rebuild_objects(client, false));
  network.cut(addresses[1], 100 * kib);
  EXPECT_TRUE(same_bytes(must(get(client, "a")), bytes));
}

TEST_P(Redundant, OfManyWritersIfAbsentExactlyOneWins) {
  std::array<std::atomic<int>, 10> winners{};
  const auto race = [&](char letter) {
    const auto client = connect(url());
    for (std::size_t key = 0; key < winners.size(); ++key) {
      const auto upload = must(remote::begin_upload(client, std::to_string(key)));
      EXPECT_OK(upload->append(bytes_of({&letter, 1})));
      const Status committed = upload->commit(true);
      winners.at(key) += committed.ok() ? 1 : 0;
      if (committed.is(ErrorKind::exists)) continue;
      EXPECT_OK(committed);
      EXPECT_EQ(text(client, std::to_string(key)), std::string(1, letter));
    }
  };
  { const std::jthread a(race, 'a'), b(race, 'b'), c(race, 'c'); }
  for (const auto& count : winners) EXPECT_EQ(count, 1);
}

TEST_F(PoolTest, TooManyLostPoolsAreAnErrorAndNeverAnEmptyName) {
  start(3);
  ASSERT_OK(put_object(connect(3), "a", bytes_of("text")));
  restart(0);
  restart(1);
  const auto client = must(Client::connect(url_of(3), secret, network));
  EXPECT_THAT(outcome_of(remote::create_name(client)), HasSubstr("too many of its pools"));
  EXPECT_TRUE(get(client, "a").is(ErrorKind::damaged));
  EXPECT_EQ(must(remote::erase_name(*client, false)).objects, 1U);
  EXPECT_OK(remote::create_name(client));
}

TEST_F(PoolTest, AUrlMustNameEachOfItsPoolsOnce) {
  start(3);
  connect(3);
  EXPECT_THAT(outcome_of(remote::create_name(must(Client::connect(url_of(2), secret, network)))),
              HasSubstr("made for 3 pools with parity=1"));
  start({"127.0.0.1", {secret}, {}, mib});
  const auto twice = remote::Url::parse(
      fmt::format("pool://{},localhost{}/n", addresses[3], addresses[3].substr(9)));
  EXPECT_THAT(outcome_of(Client::connect(must(twice), secret, network)),
              HasSubstr("are the same pool"));
}

TEST_F(PoolTest, WithoutRedundancyASilentPoolIsAnErrorThatNamesIt) {
  start(1);
  const auto client = connect(1, "test?direct=false");
  const auto memory = must(remote::borrow(client, page, page));
  network.skip_waits();
  network.freeze(addresses[0]);
  Bytes into(page);
  const Status read = memory->read(0, into);
  EXPECT_TRUE(read.is(ErrorKind::timeout));
  EXPECT_THAT(outcome_of(read), HasSubstr(addresses[0]));
  EXPECT_TRUE(get(client, "a").is(ErrorKind::timeout));
  network.heal_all();
  EXPECT_OK(put_object(client, "a", into));
  EXPECT_FALSE(memory->read(0, into).ok()) << "it went with the lease";
}

TEST_F(PoolTest, AnyRangeOfAnObjectIsCheckedAndARebuildSpreadsNoDamage) {
  start(1);
  ServerOptions options = options_for(mib);
  options.source.path = sandbox.memory() + "/pool";
  start(options);
  start(1);
  const Bytes bytes = seeded_bytes(100 * kib, 1);
  ASSERT_OK(put_object(connect(3, "test?parity=2"), "a", bytes));
  flip_bit(options.source.path, 2 * mib + 50 * kib);
  restart(0);
  const auto client = connect(3, "test?parity=2");
  ASSERT_OK(remote::rebuild_objects(client, false));
  servers[2].reset();
  const auto object = must(remote::open_object(client, "a"));
  EXPECT_TRUE(same_bytes(must(get(client, "a")), bytes));

  servers[0].reset();
  Bytes range(10);
  EXPECT_TRUE(object->read(50 * kib - 5, range).is(ErrorKind::damaged));
  EXPECT_OK(object->read(100 * kib - 10, range));
  EXPECT_TRUE(same_bytes(range, ByteView(bytes).last(10)));
}

TEST_F(PoolTest, DamageInOnePoolIsReadAround) {
  ServerOptions options = options_for(mib);
  options.source.path = sandbox.memory() + "/pool";
  start(options);
  start(2);
  const auto client = connect(3);
  const Bytes bytes = seeded_bytes(2 * page, 1);
  ASSERT_OK(put_object(client, "a", bytes));
  ASSERT_OK(put_object(connect(1, "alone"), "a", bytes));
  const auto memory = must(remote::borrow(client, 2 * page, page));
  ASSERT_OK(memory->write(0, bytes));
  for (const std::uint64_t granule : {0, 1, 3})
    flip_bit(options.source.path, 2 * mib + granule * page);

  EXPECT_TRUE(same_bytes(must(get(client, "a")), bytes));
  EXPECT_TRUE(get(connect(1, "alone"), "a").is(ErrorKind::damaged));
  Bytes seen = read_all(*memory, 2 * page);
  ASSERT_FALSE(seen == bytes);
  EXPECT_OK(memory->reread(0, seen, [&] { return seen == bytes; }));
  ASSERT_TRUE(eventually([&] { return memory->margin() == 1; }));
  EXPECT_TRUE(same_bytes(read_all(*memory, 2 * page), bytes));
}

}  // namespace
}  // namespace perdure::pool
