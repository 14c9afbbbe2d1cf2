#include "net/listener.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <future>

#include "base/threads.hpp"
#include "net_fixture.hpp"

namespace perdure::net {
namespace {

using ListenerTest = NetTest;

TEST_F(ListenerTest, ServesHundredsOfConnectionsAtOnce) {
  const auto listener = listen();
  std::vector<std::unique_ptr<Channel>> channels(400);
  const auto open = [&](std::size_t index, std::size_t) -> Status {
    PERDURE_ASSIGN(channels[index], try_connect(listener->address()));
    return {};
  };
  ASSERT_EQ(outcome(parallel_for(channels.size(), 100, open)), "ok");
  for (const auto& channel : channels) ASSERT_EQ(ask(*channel, "hello"), "hello");
}

TEST_F(ListenerTest, ACallerBeyondTheBoundWaitsForRoom) {
  const auto serve = [](const auto& socket, const std::string& peer, Offer) {
    echo(*make_channel(socket, peer, long_wait));
  };
  const auto listener =
      must(start_listener(must(plan_listening("127.0.0.1")), options, {}, serve, 1));
  auto first = connect(*listener);
  Options impatient = options;
  impatient.patience = short_wait;
  EXPECT_THAT(outcome(real_network().connect(listener->address(), impatient)), fails("timeout"));
  auto second = std::async(std::launch::async, [&] { return ask(*connect(*listener), "hello"); });
  EXPECT_EQ(second.wait_for(20ms), std::future_status::timeout);
  first.reset();
  EXPECT_EQ(second.get(), "hello");
}

TEST_F(ListenerTest, ItsSocketsCloseOnExecAndSendWithoutDelay) {
  const auto check = [](const Socket& socket) {
    int no_delay = 0;
    socklen_t size = sizeof no_delay;
    ::getsockopt(socket.descriptor(), IPPROTO_TCP, TCP_NODELAY, &no_delay, &size);
    EXPECT_NE(no_delay, 0);
    EXPECT_EQ(::fcntl(socket.descriptor(), F_GETFD), FD_CLOEXEC);
  };
  const ListenPlan plan = must(plan_listening("127.0.0.1"));
  const auto listener = must(start_listener(
      plan, options, {}, [&](const auto& socket, const std::string&, Offer) { check(*socket); }));
  EXPECT_THAT(outcome(receive(*connect(*listener))), fails("io", "closed"));
  check(*must(Socket::dial(Endpoint::parse(listener->address()).value(), long_wait)));
  EXPECT_EQ(::fcntl(must(open_listening_socket(plan)).get(), F_GETFD), FD_CLOEXEC);
}

TEST_F(ListenerTest, WhatIsNotAnAddressIsNotLookedUp) {
  for (const std::string address : {"", "127.0.0.1", "localhost:1", "::1:7400", "[127.0.0.1]:1"}) {
    EXPECT_TRUE(try_connect(address).is(ErrorKind::invalid_argument)) << address;
  }
}

TEST_F(ListenerTest, AGivenPortMeansTheFirstFreeOfSixteen) {
  const bool ran = in_own_namespace([&] {
    std::vector<std::unique_ptr<Listener>> listeners;
    for (int port = 7400; port < 7416; ++port) {
      listeners.push_back(listen(echo, "lo:7400"));
      EXPECT_EQ(listeners.back()->address(), fmt::format("127.0.0.1:{}", port));
    }
    EXPECT_THAT(outcome(real_network().listen("lo:7400", options, echo)),
                fails("io", "ports 7400 to 7415 are all in use"));

    const auto lingering = connect(*listeners[3]);
    listeners[3].reset();
    EXPECT_THAT(outcome(try_connect("127.0.0.1:7403")), fails("io", "connection refused"));
    EXPECT_EQ(listen(echo, "lo:7400")->address(), "127.0.0.1:7403");

    const auto last = listen(echo, "65535");
    EXPECT_THAT(outcome(real_network().listen("65535", options, echo)), fails("io", "in use"));
  });
  if (!ran) GTEST_SKIP() << "it takes root to make a network namespace";
}

TEST_F(ListenerTest, EveryKindOfPlaceGivesAnAddressThatCanBeCalled) {
  const bool ran = in_own_namespace([&] {
    std::vector<std::pair<std::string, std::string>> places{
        {"", "127.0.0.1:"}, {"0.0.0.0", "127.0.0.1:"}, {"127.0.0.9", "127.0.0.9:"}};
    if (plan_listening("::1").ok())
      places.insert(places.end(), {{"::1", "[::1]:"}, {"[::]", "127."}});
    for (const auto& [where, start] : places) {
      const auto listener = listen(echo, where);
      EXPECT_THAT(listener->address(), testing::StartsWith(start));
      EXPECT_EQ(ask(*connect(*listener), "hello"), "hello") << where;
    }
  });
  if (!ran) GTEST_SKIP() << "it takes root to make a network namespace";
}

TEST(LoopbackId, IsSharedWithinANetworkNamespaceOnly) {
  const std::uint64_t here = loopback_id();
  EXPECT_EQ(std::async(std::launch::async, loopback_id).get(), here);
  if (!in_own_namespace([&] { EXPECT_NE(loopback_id(), here); })) {
    GTEST_SKIP() << "it takes root to make a network namespace";
  }
}

TEST(MakeSecret, NeverGivesTheSameTwice) { EXPECT_NE(must(make_secret()), must(make_secret())); }

}  // namespace
}  // namespace perdure::net
