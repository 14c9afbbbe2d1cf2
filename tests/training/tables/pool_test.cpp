// Tables whose work a pool does.

#include "memory/pool/pool_fixture.hpp"
#include "storage/remote/rebuild.hpp"
#include "storage/remote/session.hpp"
#include "training/neardata/table_service.hpp"
#include "training/tables/remote_engine.hpp"
#include "training/tables/trainer.hpp"

namespace perdure::tables {
namespace {

class NearData : public pool::PoolTest {
 protected:
  void serve(std::uint64_t size = 4 * mib) {
    pool::ServerOptions options = options_for(size);
    options.make_service = make_table_service;
    start(options);
  }

  std::shared_ptr<remote::Client> client(const std::string& rest = "emb") {
    return sure(remote::Client::connect(url_of(1, rest), secret, network));
  }

  static Result<std::unique_ptr<Group>> open(const std::shared_ptr<remote::Client>& through,
                                             const Seed& seed = training_seed()) {
    PERDURE_ASSIGN(const Layout layout, make_layout(seed.layout));
    PERDURE_ASSIGN(auto engine, open_remote_engine(through, layout));
    return Group::adopt("test", std::move(engine), seed, {});
  }
};

TEST_F(NearData, TrainsToTheSameBitsForOneWriterAtATime) {
  serve();
  EXPECT_TRUE(open(client(), {}).is(ErrorKind::not_found));
  const auto first = sure(open(client()));
  ASSERT_OK(train_to(*first, 10));
  EXPECT_THAT(outcome_of(open(client())), HasSubstr("another writer"));
  EXPECT_TRUE(remote::erase_name(*client(), false).is(ErrorKind::busy));
  ASSERT_OK(first->close());
  const auto second = sure(open(client(), {}));
  ASSERT_OK(train_to(*second, 20));
  EXPECT_EQ(image_of(*second), expected_image(20));
  ASSERT_OK(second->close());
  const std::uint64_t taken = used(0);
  EXPECT_EQ(sure(remote::erase_name(*client(), false)).table_bytes, taken);
  EXPECT_TRUE(pool::eventually([&] { return used(0) == 0; }));
}

TEST_F(NearData, AWriterThatHasLostItsLeaseCommitsNothing) {
  serve();
  const auto lost = client();
  const auto first = sure(open(lost));
  ASSERT_OK(train_to(*first, 3));
  remote::SessionOptions successor{
      addresses[0], "emb",    std::chrono::minutes(1),
      {secret},     &network, sure(lost->sessions(1)).front()->lease()};
  ASSERT_OK(remote::Session::open(successor));
  const auto second = sure(open(client()));
  EXPECT_THAT(outcome_of(train_batch(*first)), HasSubstr("lease"));
  EXPECT_FALSE(first->close().ok());
  EXPECT_EQ(image_of(*second), expected_image(3));
}

TEST_F(NearData, ADrainMovesTablesWhileTheyTrain) {
  serve();
  serve();
  const auto group = sure(open(client()));
  ASSERT_OK(train_to(*group, 5));
  ASSERT_OK(remote::start_drain(contact(0), addresses[1]));
  while (servers[0]->status().state == remote::PoolStatus::State::draining) {
    ASSERT_OK(train_batch(*group));
  }
  ASSERT_OK(train_to(*group, group->progress().batch + 3));
  servers[0].reset();
  EXPECT_EQ(image_of(*group), expected_image(group->progress().batch));
  servers[1].reset();
  EXPECT_THAT(outcome_of(train_batch(*group)), HasSubstr(addresses[1]));
  EXPECT_FALSE(group->close().ok());
}

TEST_F(NearData, AFullPoolRefusesTheBatchAndKeepsTheLast) {
  serve(368 * kib);
  const auto group = sure(open(client()));
  EXPECT_THAT(outcome_of(train_to(*group, 9)), HasSubstr("perdure pool resize"));
  EXPECT_EQ(image_of(*group), expected_image(group->progress().batch));
  ASSERT_OK(remote::resize_pool(contact(0), mib));
  ASSERT_OK(train_to(*group, 9));
  EXPECT_EQ(image_of(*group), expected_image(9));
}

TEST_F(NearData, OnlyIdsSumsAndGradientsCrossTheLinkInAsManyMessagesAsTheyNeed) {
  constexpr std::size_t dim = 2048;
  constexpr std::size_t bags = 600;
  serve(16 * mib);
  const auto group = sure(open(client(), {{{"wide", 200, dim}}}));
  std::vector<RowId> ids(20 * bags);
  std::vector<RowId> offsets(bags);
  for (std::size_t at = 0; at < ids.size(); ++at) ids[at] = static_cast<RowId>(at % 200);
  for (std::size_t at = 0; at < bags; ++at) offsets[at] = static_cast<RowId>(20 * at);
  const auto moved = [&] {
    return servers[0]->status().bytes_read + servers[0]->status().bytes_written;
  };
  std::vector<float> of_bags(bags * dim, -1);
  ASSERT_OK(group->descend(0, {ids, offsets}, of_bags.data(), {0.5F}));
  ASSERT_OK(group->commit(1, ""));
  ASSERT_OK(group->pool(0, {ids, offsets}, of_bags.data()));
  EXPECT_TRUE(of_bags == std::vector<float>(bags * dim, 20 * 30));
  EXPECT_LT(moved(), 2 * of_bags.size() * sizeof(float) + 3 * ids.size());
}

TEST_F(NearData, MalformedRequestsAreRefusedAndChangeNothing) {
  serve();
  const auto own = client();
  const auto group = sure(open(own));
  ASSERT_OK(train_to(*group, 2));
  const auto session = sure(own->sessions(1)).front();
  std::minstd_rand dice(1);
  std::size_t refused = 0;
  for (int round = 0; round < 300; ++round) {
    Encoder out;
    out.number(1 + dice() % 8);
    for (std::size_t count = 7 + dice() % 9; count > 0; --count)
      out.number(dice() % (dice() % 2 ? 3 : 900));
    if (round % 10 != 0) out.hash(hash_bytes(out.bytes()));
    const std::uint64_t size = out.bytes().size();
    const std::uint64_t whole = round % 50 == 0 ? UINT64_MAX : size;
    refused += session->call({remote::Op::work, whole, 0, size, {}, out.bytes()}).ok() ? 0 : 1;
  }
  EXPECT_GT(refused, 290U);
  ASSERT_OK(train_to(*group, 4));
  EXPECT_EQ(image_of(*group), expected_image(4));
}

}  // namespace
}  // namespace perdure::tables
