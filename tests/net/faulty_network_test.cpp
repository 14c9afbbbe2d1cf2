#include "support/faulty_network.hpp"

#include <future>

#include "net_fixture.hpp"

namespace perdure::net {
namespace {

class FaultyNetworkTest : public NetTest {
 protected:
  Result<std::unique_ptr<Channel>> call_from(const std::string& node) {
    return network.node(node).connect(listener->address(), options);
  }

  FaultyNetwork network;
  const std::unique_ptr<Listener> listener =
      must(network.node("a").listen("127.0.0.1", options, echo));
};

TEST_F(FaultyNetworkTest, CountsBothDirectionsByAddressAndByNode) {
  EXPECT_EQ(ask(*must(call_from("b")), "hello"), "hello");
  EXPECT_EQ(ask(*must(call_from("c")), "hi"), "hi");
  for (const std::string& who : {std::string(), std::string("a"), listener->address()}) {
    EXPECT_EQ(network.traffic(who), (Traffic{2, 4, 14}));
  }
  EXPECT_EQ(network.traffic("b"), (Traffic{1, 2, 10}));
  EXPECT_EQ(network.traffic("d"), Traffic{});
}

TEST_F(FaultyNetworkTest, RefusesOnlyNewConnectionsUntilHealed) {
  const auto channel = must(call_from("b"));
  network.refuse(listener->address());
  EXPECT_THAT(outcome(call_from("b")), fails("io", "refused"));
  EXPECT_EQ(ask(*channel, "hello"), "hello");
  network.heal(listener->address());
  EXPECT_EQ(outcome(call_from("b")), "ok");
}

TEST_F(FaultyNetworkTest, CutsANodeWithinAMessageAndSparesTheOthers) {
  const auto idle = must(call_from("b"));
  network.cut("b", 13);
  const auto channel = must(call_from("b"));
  EXPECT_EQ(ask(*channel, "hello"), "hello");
  EXPECT_FALSE(network.has_struck("b"));
  EXPECT_THAT(ask(*channel, "hello"), fails("io"));
  EXPECT_EQ(network.traffic("b").bytes, 13U);
  EXPECT_THAT(outcome(call_from("b")), fails("io", "cut"));
  EXPECT_EQ(ask(*must(call_from("c")), "hello"), "hello");
  network.heal_all();
  EXPECT_THAT(ask(*idle, "hello"), fails("io"));
}

TEST_F(FaultyNetworkTest, CorruptsOneByte) {
  const auto channel = must(call_from("b"));
  network.corrupt("", 11);
  EXPECT_EQ(ask(*channel, "hello"), "hello");
  EXPECT_EQ(ask(*channel, "hello"), "hullo");
  EXPECT_EQ(ask(*channel, "hello"), "hello");
}

TEST_F(FaultyNetworkTest, AFrozenCallWaitsToBeHealedOrTimesOut) {
  const auto channel = must(call_from("b"));
  network.freeze("a", 2);
  auto answer = std::async(std::launch::async, [&] { return ask(*channel, "hello"); });
  EXPECT_EQ(answer.wait_for(20ms), std::future_status::timeout);
  network.heal("a");
  EXPECT_EQ(answer.get(), "hello");

  network.freeze("a");
  EXPECT_THAT(outcome(channel->next_message(1, 1ms)), fails("timeout", "frozen"));
  network.skip_waits();
  EXPECT_THAT(outcome(call_from("c")), fails("timeout", "frozen"));
}

}  // namespace
}  // namespace perdure::net
