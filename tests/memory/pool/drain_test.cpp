#include <thread>

#include "pool_fixture.hpp"
#include "storage/remote/sharing.hpp"

namespace perdure::pool {
namespace {

using State = remote::PoolStatus::State;

class Drain : public PoolTest {
 protected:
  /// "" if it succeeds.
  std::string drain(std::size_t from, std::size_t to) {
    const Status begun = remote::start_drain(contact(from), addresses[to]);
    if (!begun.ok()) return begun.error().message;
    EXPECT_TRUE(eventually([&] { return servers[from]->status().state != State::draining; }));
    return servers[from]->status().drain_failure;
  }
};

TEST_F(Drain, WritersGoOnThroughSeveralDrainsAndLoseNothing) {
  start(4);
  std::atomic<int> rounds = 0;
  const auto work = [&](const std::stop_token& stop, const std::string& rest) {
    const auto client = connect(1, rest);
    const auto memory = must(remote::borrow(client, 64 * page, page));
    Bytes expected(64 * page);
    for (std::uint64_t round = 0; !stop.stop_requested(); ++round) {
      const MutableBytes one = MutableBytes(expected).subspan(round % 64 * page, page);
      Bytes seen(page);
      EXPECT_OK(memory->read(round % 64 * page, seen));
      EXPECT_TRUE(same_bytes(seen, one));
      std::ranges::copy(seeded_bytes(page, round), one.begin());
      EXPECT_OK(memory->write(round % 64 * page, one));
      if (round % 16 == 0) {
        EXPECT_OK(remote::put_object(client, "key", one));
        EXPECT_TRUE(same_bytes(get(client, "key").value_or({}), one));
      }
      rounds += round == 0 ? 1 : 0;
    }
    EXPECT_TRUE(same_bytes(read_all(*memory, expected.size()), expected));
  };
  const std::jthread mapped(work, "mapped"), remote(work, "remote?direct=false");
  ASSERT_TRUE(eventually([&] { return rounds == 2; }));
  for (std::size_t from = 0; from < 3; ++from) {
    EXPECT_EQ(drain(from, from + 1), "");
    EXPECT_TRUE(eventually([&] { return used(from) == 0; }));
  }
}

TEST_F(Drain, AllThatALeaseHeldMeansTheSameOnceThePoolIsStopped) {
  start(2);
  const auto client = connect(1);
  const Bytes large = seeded_bytes(2 * mib, 1);
  ASSERT_OK(remote::set_quota(contact(0), "test", 3 * mib));
  ASSERT_OK(remote::put_object(client, "removed", large));
  const auto open = must(remote::open_object(client, "removed"));
  ASSERT_OK(remote::remove_object(*client, "removed"));
  const auto upload = must(remote::begin_upload(client, "half"));
  ASSERT_OK(upload->append(ByteView(large).first(300 * kib)));
  const auto writer = must(remote::Publisher::open(client, "shared"));
  ASSERT_OK(writer->publish(bytes_of("one")));

  ASSERT_EQ(drain(0, 1), "");
  EXPECT_EQ(text(connect(1), "shared"), "one");
  EXPECT_OK(remote::put_object(connect(1, "newcomer"), "a", {}));
  EXPECT_EQ(text(client, "shared"), "one");
  servers[0].reset();

  Bytes seen(large.size());
  EXPECT_OK(open->read(0, seen));
  EXPECT_TRUE(same_bytes(seen, large));
  EXPECT_OK(upload->append(ByteView(large).subspan(300 * kib, 5)));
  EXPECT_OK(upload->commit(true));
  EXPECT_TRUE(same_bytes(must(get(client, "half")), ByteView(large).first(300 * kib + 5)));
  EXPECT_TRUE(remote::Publisher::open(client, "shared").is(ErrorKind::busy));
  EXPECT_EQ(must(writer->publish({})), 2U);
  EXPECT_EQ(must(remote::room_of(*client)).total_bytes, 3 * mib);
  EXPECT_EQ(servers[1]->status().tenants.size(), 2U);
}

TEST_F(Drain, OneThatFailsHalfwayLeavesTheDataWhereItWasAndCanBeRepeated) {
  start(2);
  const auto client = connect(1);
  const Bytes bytes = seeded_bytes(mib, 1);
  const auto memory = must(remote::borrow(client, mib, page));
  ASSERT_OK(memory->write(0, bytes));
  ASSERT_OK(remote::put_object(client, "a", bytes));
  network.cut(addresses[1], mib + mib / 2);
  EXPECT_THAT(drain(0, 1), HasSubstr("cannot move test"));
  EXPECT_TRUE(eventually([&] { return servers[1]->status().tenants.empty(); }));
  EXPECT_TRUE(same_bytes(read_all(*memory, mib), bytes));
  network.heal_all();
  EXPECT_EQ(drain(0, 1), "");
  EXPECT_TRUE(same_bytes(read_all(*memory, mib), bytes));
  EXPECT_TRUE(same_bytes(must(get(client, "a")), bytes));
}

TEST_F(Drain, AClientDoesNotGoBackToAnEmptyPoolAtTheOldAddress) {
  start(2);
  const auto client = connect(1);
  ASSERT_OK(remote::put_object(client, "a", bytes_of("text")));
  ASSERT_EQ(drain(0, 1), "");
  EXPECT_EQ(text(client, "a"), "text");
  restart(0);
  network.cut(addresses[1]);
  EXPECT_TRUE(get(client, "a").is(ErrorKind::io));
  network.heal_all();
  EXPECT_EQ(text(client, "a"), "text");
}

TEST_F(Drain, RefusesItselfASmallPoolAndOneThatHoldsTheParity) {
  start(2);
  start(1, page);
  const auto client = connect(2);
  ASSERT_OK(remote::put_object(client, "a", Bytes(2 * page)));
  EXPECT_THAT(drain(0, 0), HasSubstr("this pool itself"));
  EXPECT_THAT(drain(0, 2), HasSubstr("has only 4 KiB free"));
  EXPECT_THAT(drain(0, 1), HasSubstr("has that name in use"));
  servers[1].reset();
  EXPECT_OK(get(client, "a"));
}

TEST_F(Drain, ANameIsNotSentBackToThePoolThatItHasLeft) {
  start(2);
  const auto stays = connect(2, "stays");
  ASSERT_OK(remote::set_quota(contact(0), "moves", mib));
  ASSERT_THAT(drain(0, 1), HasSubstr("cannot move stays"));
  EXPECT_THAT(drain(1, 0), HasSubstr("can't take it back"));
  EXPECT_EQ(must(remote::room_of(*connect(1, "moves"))).total_bytes, mib);
}

/// Its answer is more than a connection holds.
class Talkative final : public Service {
 public:
  Result<Answer> answer(ByteView /*request*/) override { return Answer{{}, bytes_}; }

 private:
  const Bytes bytes_ = Bytes(64 * mib);
};

TEST_F(Drain, AWriterThatStopsWithinAnAnswerDoesNotHoldUpItsNameForEver) {
  ServerOptions options = options_for(4 * mib);
  options.network.patience = std::chrono::seconds(3);
  options.make_service = [](const auto& /*segment*/) { return std::make_unique<Talkative>(); };
  start(options);
  start(1);
  const auto client = connect(1);
  ASSERT_OK(remote::put_object(client, "a", bytes_of("text")));
  const auto writer = must(remote::Session::open(
      {addresses[0], "test", std::chrono::hours(1), {secret, std::chrono::minutes(2)}, &network}));
  const remote::Request request{remote::Op::work};
  const remote::Session::Pending unread = writer->start(request);
  ASSERT_TRUE(eventually([&] { return servers[0]->status().bytes_read >= 64 * mib; }));
  EXPECT_THAT(drain(0, 1), HasSubstr("the writer of its tables"));
  EXPECT_EQ(text(client, "a"), "text");
}

}  // namespace
}  // namespace perdure::pool
