// Pools that come back, and writers that don't.

#include <thread>

#include "memory/pool/shelf.hpp"
#include "pool_fixture.hpp"
#include "storage/remote/rebuild.hpp"
#include "storage/remote/sharing.hpp"
#include "storage/remote/upload.hpp"

namespace perdure::pool {
namespace {

using remote::put_object;

class CatchingUp : public PoolTest, public ::testing::WithParamInterface<std::size_t> {
 protected:
  CatchingUp() { start(GetParam()); }
  std::shared_ptr<Client> client() { return connect(GetParam()); }
  void renew_first_pool() {
    restart(0);
    EXPECT_OK(remote::rebuild_objects(client(), false));
  }
};

INSTANTIATE_TEST_SUITE_P(Pools, CatchingUp, ::testing::Values(2, 3));

TEST_P(CatchingUp, AWriteThatBeganBeforeARebuildReachesTheRebuiltPool) {
  const auto own = client();
  const auto writer = must(remote::Publisher::open(own, "published"));
  ASSERT_OK(writer->publish(bytes_of("one")));
  const auto upload = must(remote::begin_upload(own, "uploaded"));
  ASSERT_OK(upload->append(Bytes(300 * kib)));
  renew_first_pool();
  ASSERT_OK(writer->publish(bytes_of("two")));
  ASSERT_OK(upload->commit(false));
  servers[1].reset();
  EXPECT_EQ(text(client(), "published"), "two");
  EXPECT_TRUE(same_bytes(must(get(client(), "uploaded")), Bytes(300 * kib)));
}

TEST_P(CatchingUp, ARemovalThatOnePoolRefusesRemovesNothing) {
  const auto writer = must(remote::Publisher::open(client(), "key"));
  ASSERT_OK(writer->publish(bytes_of("one")));
  renew_first_pool();
  EXPECT_TRUE(remote::remove_object(*client(), "key").is(ErrorKind::busy));
  EXPECT_EQ(text(client(), "key"), "one");
}

TEST_P(CatchingUp, WhatADeadWriterLeftUnsettledIsRebuiltToo) {
  {
    const auto dying = client();
    ASSERT_OK(put_object(dying, "key", bytes_of("old")));
    remote::Parts parts;
    for (const auto& session : must(dying->sessions(GetParam()))) {
      parts.push_back(std::make_shared<remote::Part>(session, 0, remote::Part::Use::upload, false));
    }
    remote::PieceWriter writer(dying->url().data_pieces(), parts, parts.size());
    ASSERT_OK(writer.append(bytes_of("new")));
    remote::Piece piece = must(writer.finish());
    piece.stamp = {UINT64_MAX / 2, 1};
    for (const auto& part : parts) {
      ASSERT_OK(part->session()->call(remote::commit_request({"key", piece}, part->handle())));
      ++piece.index;
    }
  }
  renew_first_pool();
  servers[1].reset();
  EXPECT_EQ(text(client(), "key"), "new");
}

TEST_P(CatchingUp, APoolThatHasMissedWritesIsNotBelievedAlone) {
  const auto own = client();
  ASSERT_OK(put_object(own, "key", bytes_of("old")));
  network.cut(addresses[0]);
  ASSERT_OK(put_object(own, "key", bytes_of("new")));
  ASSERT_OK(put_object(own, "added", bytes_of("new")));
  network.heal_all();
  ASSERT_OK(own->sessions(GetParam()));
  servers[1].reset();
  for (const char* key : {"key", "added"}) EXPECT_TRUE(get(own, key).is(ErrorKind::io)) << key;
}

TEST_P(CatchingUp, APutThatRacesARemovalIsWholeOrGone) {
  const auto one = client();
  const auto other = client();
  for (int round = 0; round < 50; ++round) {
    ASSERT_OK(put_object(one, "key", bytes_of("text")));
    {
      const std::jthread remover([&] { EXPECT_OK(remote::remove_object(*other, "key")); });
      EXPECT_OK(put_object(one, "key", bytes_of("text")));
    }
    EXPECT_THAT(text(one, "key"), ::testing::AnyOf("text", HasSubstr("no such object")));
  }
}

TEST_P(CatchingUp, APutKeepsTheVersionOfWhatItReplaces) {
  for (const auto& own : {client(), connect(1, "alone")}) {
    ASSERT_OK(must(remote::Publisher::open(own, "key"))->publish({}));
    ASSERT_OK(put_object(own, "key", {}));
    EXPECT_EQ(must(must(remote::Publisher::open(own, "key"))->publish({})), 2U);
  }
}

TEST(Shelf, AWriteThatComesAfterItsRemovalWasForgottenIsStillOverruled) {
  Shelf shelf;
  shelf.add("key", {{{.stamp = {2, 1}, .is_removal = true}, true}});
  shelf.forget("key", {2, 1});
  shelf.pass_time(std::chrono::seconds(30));
  shelf.add("key", {{{.stamp = {1, 1}}, true}});
  shelf.pass_time(std::chrono::seconds(30));
  EXPECT_TRUE(shelf.all().empty());
}

TEST_F(PoolTest, ARestartedPoolIsAnErrorForItsClientsAndNotAMissingObject) {
  start(1);
  const auto client = connect(1);
  restart(0);
  EXPECT_TRUE(get(client, "key").is(ErrorKind::io));
  EXPECT_THAT(outcome_of(remote::list_objects(*client, "")), HasSubstr("restarted"));
}

TEST_F(PoolTest, CallsTakeTurnsWhenNoFurtherConnectionCanBeMade) {
  start(1);
  const auto memory = must(remote::borrow(connect(1, "test?direct=false"), page, page));
  network.refuse(addresses[0]);
  const auto read = [&] {
    for (int round = 0; round < 50; ++round) read_all(*memory, page);
  };
  const std::jthread one(read), other(read), third(read);
}

TEST_F(PoolTest, AClientMayPauseWithinAMessageForAsLongAsItsLease) {
  ServerOptions options = options_for(8 * mib);
  options.network.patience = std::chrono::milliseconds(50);
  start(options);
  std::shared_ptr<remote::Session> session;
  ASSERT_TRUE(eventually([&] {  // The greeting itself has only that patience.
    session = remote::Session::open({addresses[0],
                                     "test",
                                     std::chrono::hours(1),
                                     {secret, std::chrono::minutes(2)},
                                     &network})
                  .value_or(nullptr);
    return session != nullptr;
  }));
  Bytes into(4 * mib);
  const std::uint64_t handle =
      must(session->call({remote::Op::allocate, 0, 0, 4 * mib})).header.handle;
  const remote::Request read{remote::Op::read, handle, 0, into.size(), {}, {}, into};
  remote::Session::Pending pending = session->start(read);
  real_clock().sleep(4 * options.network.patience);
  EXPECT_OK(session->finish(std::move(pending)));
}

}  // namespace
}  // namespace perdure::pool
