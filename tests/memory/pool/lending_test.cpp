#include <filesystem>
#include <fstream>

#include "pool_fixture.hpp"
#include "storage/remote/session.hpp"

namespace perdure::pool {
namespace {

using remote::borrow;
using remote::Op;

class Lending : public PoolTest {
 protected:
  /// With no thread to renew its lease.
  std::shared_ptr<remote::Session> bare_session(Duration term = std::chrono::hours(1)) {
    return must(remote::Session::open(
        {addresses[0], "test", term, {secret, std::chrono::minutes(2)}, &network}));
  }

  void expect_zeros_for_the_next_tenant(const std::string& options) {
    auto first = must(borrow(connect(1, "first" + options), mib, page));
    const Bytes secrets = seeded_bytes(mib, 1);
    ASSERT_OK(first->write(0, secrets));
    EXPECT_TRUE(same_bytes(read_all(*first, mib), secrets));
    first.reset();
    const auto second = must(borrow(connect(1, "second" + options), mib, page));
    EXPECT_TRUE(same_bytes(read_all(*second, mib), Bytes(mib)));
  }
};

TEST_F(Lending, MemoryIsZeroedBetweenTenantsOverTheNetwork) {
  start(1, mib);
  expect_zeros_for_the_next_tenant("?direct=false");
  EXPECT_EQ(servers[0]->status().bytes_read, 2 * mib);
}

TEST_F(Lending, APoolOnThisHostIsMapped) {
  start(1, mib);
  expect_zeros_for_the_next_tenant("");
  EXPECT_EQ(servers[0]->status().bytes_read + servers[0]->status().bytes_written, 0U);
}

TEST_F(Lending, LendsANumaNode) {
  ServerOptions options = options_for(mib);
  options.source.node = 1023;
  EXPECT_THAT(outcome_of(start_server(options)), HasSubstr("no NUMA node 1023"));
  options.source.node = 0;
  if (const auto tried = start_server(options); !tried.ok()) GTEST_SKIP() << tried.error().message;
  start(options);
  expect_zeros_for_the_next_tenant("");
}

TEST_F(Lending, LendsAFileButNotOneWithDataOrInUse) {
  ServerOptions options = options_for(mib);
  const std::string path = options.source.path = sandbox.disk() + "/pool";
  std::ofstream(path) << "a thesis";
  EXPECT_THAT(outcome_of(start_server(options)), HasSubstr("--force"));
  EXPECT_EQ(std::filesystem::file_size(path), 8U);
  options.source.overwrites = true;
  start(options);
  EXPECT_TRUE(start_server(options).is(ErrorKind::busy));
  expect_zeros_for_the_next_tenant("");
  servers.clear();
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(Lending, RefusesMoreThanTheHostHasAndAPortInUse) {
  start(1);
  EXPECT_TRUE(start_server(options_for(gib * gib)).is(ErrorKind::no_space));
  EXPECT_THAT(outcome_of(start_server({addresses[0], {secret}, {}, mib})), HasSubstr("in use"));
}

TEST_F(Lending, FragmentsAreJoinedIntoOneRange) {
  start(1, 8 * page);
  for (const char* rest : {"test", "test?direct=false"}) {
    const auto client = connect(1, rest);
    std::vector<std::unique_ptr<remote::Memory>> pages(8);
    for (auto& one : pages) one = must(borrow(client, page, page));
    for (std::size_t index = 0; index < pages.size(); index += 2) pages[index].reset();
    const auto joined = must(borrow(client, 4 * page, page));
    ASSERT_OK(joined->write(0, seeded_bytes(4 * page, 2)));
    EXPECT_TRUE(same_bytes(read_all(*joined, 4 * page), seeded_bytes(4 * page, 2)));
    EXPECT_TRUE(same_bytes(read_all(*pages[1], page), Bytes(page)));
  }
}

TEST_F(Lending, AQuotaHoldsOneNameAndNoOther) {
  ServerOptions options = options_for(4 * mib);
  options.quota = mib;
  start(options);
  const auto greedy = connect(1, "greedy");
  const auto held = must(borrow(greedy, mib, page));
  EXPECT_THAT(outcome_of(borrow(greedy, page, page)), HasSubstr("greedy has a quota of 1 MiB"));
  EXPECT_TRUE(remote::put_object(greedy, "a", bytes_of("x")).is(ErrorKind::no_space));
  EXPECT_OK(held->write(0, Bytes(page)));
  EXPECT_OK(borrow(connect(1, "other"), mib, page));

  ASSERT_OK(remote::set_quota(contact(0), "greedy", 2 * mib));
  EXPECT_EQ(must(remote::room_of(*greedy)).free_bytes, mib);
  EXPECT_OK(borrow(greedy, mib, page));
}

TEST_F(Lending, GrowsAndShrinksUnderItsClients) {
  start(1, mib);
  const auto client = connect(1);
  const auto kept = must(borrow(client, mib, page));
  ASSERT_OK(kept->write(0, seeded_bytes(mib, 3)));
  EXPECT_THAT(outcome_of(borrow(client, mib, page)), HasSubstr("perdure pool resize"));
  ASSERT_OK(remote::resize_pool(contact(0), 3 * mib));
  auto extra = must(borrow(client, mib, page));
  ASSERT_OK(extra->write(0, seeded_bytes(mib, 4)));

  ASSERT_OK(remote::resize_pool(contact(0), mib));
  EXPECT_EQ(servers[0]->status().held_bytes, 2 * mib);
  EXPECT_TRUE(borrow(client, page, page).is(ErrorKind::no_space));
  extra.reset();
  EXPECT_TRUE(eventually([&] { return servers[0]->status().held_bytes == mib; }));
  EXPECT_TRUE(same_bytes(read_all(*kept, mib), seeded_bytes(mib, 3)));

  EXPECT_TRUE(remote::resize_pool(contact(0), gib * gib).is(ErrorKind::no_space));
  ASSERT_OK(remote::resize_pool(contact(0), 3 * mib));
  EXPECT_TRUE(same_bytes(read_all(*must(borrow(client, 2 * mib, page)), 2 * mib), Bytes(2 * mib)));
}

TEST_F(Lending, MemoryGoesBackWhenItsLeaseLapsesOrItsProcessEnds) {
  start(1);
  const auto silent = bare_session(std::chrono::milliseconds(300));
  const auto made = silent->call({Op::allocate, 0, 0, mib});
  EXPECT_TRUE(eventually([&] { return servers[0]->status().tenants.empty(); }));
  Bytes into(page);
  EXPECT_THAT(outcome_of(silent->call({Op::read, 1, 0, page, {}, {}, into})), HasSubstr("lapsed"));

  auto dying = bare_session();
  ASSERT_OK(dying->call({Op::allocate, 0, 0, mib}));
  EXPECT_EQ(used(0), mib);
  dying.reset();
  EXPECT_TRUE(eventually([&] { return used(0) == 0; }));
}

TEST_F(Lending, AMappingOfALostLeaseGivesAnErrorAndIsNotLentUntilItIsClosed) {
  start(1, mib);
  const auto client = connect(url_of(1), &network.node("cut off"));
  auto memory = must(borrow(client, mib, page));
  ASSERT_OK(memory->write(0, seeded_bytes(mib, 5)));
  network.cut("cut off");
  ASSERT_TRUE(eventually([&] { return servers[0]->status().tenants.at(0).leases == 0; }));
  EXPECT_TRUE(borrow(connect(1, "next"), mib, page).is(ErrorKind::no_space));
  Bytes into(page);
  EXPECT_FALSE(memory->read(0, into).ok());
  EXPECT_TRUE(eventually([&] { return used(0) == 0; }));
}

TEST_F(Lending, ASlowedPoolStopsWithoutWaitingForItsLink) {
  ServerOptions options = options_for(mib);
  options.shape = Shape{.latency = std::chrono::hours(1)};
  start(options);
  const auto session = bare_session();
  const std::uint64_t handle = must(session->call({Op::allocate, 0, 0, page})).header.handle;
  Bytes into(page);
  const remote::Request read{Op::read, handle, 0, page, {}, {}, into};
  const remote::Session::Pending pending = session->start(read);
  ASSERT_TRUE(eventually([&] { return servers[0]->status().bytes_read == page; }));
  servers.clear();
  EXPECT_FALSE(remote::pool_status(contact(0)).ok());
}

TEST_F(Lending, AWrongSecretIsRefused) {
  start(1);
  const auto refused = Client::connect(url_of(1), must(remote::secret_of("another")), network);
  EXPECT_TRUE(refused.is(ErrorKind::denied));
  EXPECT_THAT(outcome_of(refused), HasSubstr("PERDURE_POOL_TOKEN"));
  EXPECT_OK(borrow(connect(1), page, page));
}

TEST_F(Lending, BadRequestsAreRefusedAndTheLeaseGoesOn) {
  start(1);
  const auto session = bare_session();
  const std::uint64_t handle = must(session->call({Op::allocate, 0, 0, page})).header.handle;
  const Bytes data(page);
  for (const remote::Request& bad :
       std::vector<remote::Request>{{Op::read, handle, 1, page},
                                    {Op::read, handle, UINT64_MAX, 2},
                                    {Op::read, handle + 1, 0, 1},
                                    {Op::write, handle, page, page, {}, data},
                                    {Op::write, 0, UINT64_MAX - 1, page, {}, data},
                                    {Op::commit, 0, 0, page, {}, data},
                                    {Op::allocate, 0, 0, UINT64_MAX},
                                    {Op::finish_move},
                                    {Op::hello},
                                    {static_cast<Op>(1000)}}) {
    EXPECT_FALSE(session->call(bad).ok()) << static_cast<int>(bad.op);
  }
  EXPECT_FALSE(bare_session()->call({Op::read, handle, 0, 1}).ok()) << "another lease's handle";
  int refused = 0;
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    const Op op =
        std::array{Op::map, Op::look, Op::list, Op::commit, Op::settle, Op::claim}[seed % 6];
    refused += session->call({op, 0, 0, 0, seeded_bytes(40 + seed % 50, seed)}).ok() ? 0 : 1;
  }
  EXPECT_GT(refused, 390) << "a few make sense by chance";
  EXPECT_OK(session->call({Op::write, handle, 0, page, {}, data}));
}

TEST_F(Lending, TheEndOfAnObjectComesWithItsCommit) {
  start(1, 16 * mib);
  const auto client = connect(1);
  for (const std::uint64_t size : {page, 5 * page - 1, mib, 4 * mib, 4 * mib + 1}) {
    const Bytes bytes = seeded_bytes(size, size);
    ASSERT_OK(remote::put_object(client, "whole", bytes));
    const auto upload = must(remote::begin_upload(client, "in-parts"));
    ASSERT_OK(upload->append(ByteView(bytes).first(size - page)));
    ASSERT_OK(upload->append(ByteView(bytes).last(page)));
    ASSERT_OK(upload->commit(/*only_if_absent=*/false));
    for (const char* key : {"whole", "in-parts"}) {
      // Reading a part takes the checksums that follow the data.
      Bytes end(10);
      ASSERT_OK(must(remote::open_object(client, key))->read(size - end.size(), end));
      EXPECT_EQ(text_of(end), text_of(ByteView(bytes).last(end.size()))) << size;
      EXPECT_TRUE(must(get(client, key)) == bytes) << size;
      ASSERT_OK(remote::remove_object(*client, key));
    }
  }
}

TEST_F(Lending, ACommitThatIsRefusedKeepsNoneOfItsData) {
  start(1);
  const auto client = connect(1);
  ASSERT_OK(remote::put_object(client, "key", bytes_of("first")));
  const std::uint64_t before = used(0);
  const auto upload = must(remote::begin_upload(client, "key"));
  ASSERT_OK(upload->append(bytes_of("second")));
  EXPECT_TRUE(upload->commit(/*only_if_absent=*/true).is(ErrorKind::exists));
  EXPECT_TRUE(eventually([&] { return used(0) == before; }));
  EXPECT_EQ(text(client, "key"), "first");
}

TEST_F(Lending, WhatIsNoMessageEndsItsConnectionAndNoOther) {
  start(1);
  const auto memory = must(borrow(connect(1, "test?direct=false"), page, page));
  const auto as_message = [](remote::Header header, std::size_t rest) {
    Bytes bytes(sizeof header + rest);
    std::memcpy(bytes.data(), &header, sizeof header);
    return bytes;
  };
  for (const Bytes& bad : {Bytes(3), as_message({0, 100}, 10), as_message({0, 0, 0, 0, 5}, 9),
                           as_message({0, 2 * mib}, 2 * mib), as_message({}, 6 * mib)}) {
    const auto channel = must(network.connect(addresses[0], {secret, std::chrono::minutes(2)}));
    [[maybe_unused]] const Status sent = channel->send(bad, {});
    EXPECT_TRUE(channel->next_message(mib, std::chrono::minutes(2)).is(ErrorKind::io))
        << bad.size();
    EXPECT_OK(memory->write(0, Bytes(page)));
  }
}

}  // namespace
}  // namespace perdure::pool
