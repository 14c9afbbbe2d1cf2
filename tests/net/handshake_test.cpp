#include "net/handshake.hpp"

#include <future>

#include "net/gate.hpp"
#include "net/socket.hpp"
#include "net_fixture.hpp"

namespace perdure::net {
namespace {

Bytes take(Socket& socket, std::size_t size) {
  Bytes bytes(size);
  EXPECT_EQ(outcome(socket.read(bytes, long_wait)), "ok");
  return bytes;
}

void give(Socket& socket, ByteView bytes) {
  EXPECT_EQ(outcome(socket.write(std::array{bytes})), "ok");
}

/// Whether it is closed without another byte.
bool ends(Socket& socket) {
  Bytes byte(1);
  return socket.read(byte, long_wait).is(ErrorKind::io);
}

class HandshakeTest : public NetTest {
 protected:
  static std::shared_ptr<Socket> dial(const Listener& listener) {
    return must(Socket::dial(Endpoint::parse(listener.address()).value(), long_wait));
  }

  /// Connects to a mock of a listener, which `script` plays, and gives the outcome.
  std::string call_mock(const std::function<void(Socket&, const std::string& address)>& script) {
    const Descriptor listening = must(open_listening_socket(must(plan_listening("127.0.0.1"))));
    const std::string address = must(local_endpoint(listening.get())).text();
    auto called = std::async(std::launch::async, [&] { return outcome(try_connect(address)); });
    pollfd ready{listening.get(), POLLIN, 0};
    poll_for({&ready, 1}, long_wait);
    Socket socket(Descriptor(::accept4(listening.get(), nullptr, nullptr, SOCK_NONBLOCK)),
                  long_wait);
    script(socket, address);
    return called.get();
  }

  std::atomic<int> served = 0;
  const Handler counting = [this](Channel& caller) {
    ++served;
    echo(caller);
  };
};

TEST_F(HandshakeTest, AWrongSecretIsDeniedAndReachesNoHandler) {
  const auto listener = listen(counting);
  options.secret.back() ^= std::byte{1};
  EXPECT_THAT(outcome(try_connect(listener->address())), fails("denied", listener->address()));
  options.secret = {};
  EXPECT_THAT(outcome(try_connect(listener->address())), fails("denied", "another job"));
  EXPECT_EQ(served, 0);
}

TEST_F(HandshakeTest, ACallerWithoutTheSecretGetsOnlyAFreshChallenge) {
  const auto listener = listen(counting);
  Bytes last;
  for (const std::size_t size : {response_size, 10 * response_size}) {
    const auto socket = dial(*listener);
    const Bytes challenge = take(*socket, challenge_size);
    EXPECT_NE(std::exchange(last, challenge), challenge);
    give(*socket, patterned(size));
    EXPECT_TRUE(ends(*socket));
  }
  EXPECT_EQ(served, 0);
}

TEST_F(HandshakeTest, ACallerThatSaysTooLittleIsDropped) {
  options.patience = short_wait;
  const auto listener = listen(counting);
  const auto socket = dial(*listener);
  take(*socket, challenge_size);
  EXPECT_TRUE(ends(*socket));
  EXPECT_EQ(served, 0);
}

TEST_F(HandshakeTest, SilentCallersAreBoundedAndDoNotKeepAPeerOut) {
  options.patience = Duration::max();
  const auto listener = listen(counting);
  std::vector<std::shared_ptr<Socket>> silent;
  while (silent.size() < 3 * most_strangers) silent.push_back(dial(*listener));
  EXPECT_EQ(ask(*connect(*listener), "hello"), "hello");
  for (const auto& socket : std::span(silent).first(2 * most_strangers)) {
    Bytes more(challenge_size + 1);
    EXPECT_THAT(outcome(socket->read(more, long_wait)), fails("io", "reset"));
  }
  EXPECT_EQ(served, 1);
}

TEST_F(HandshakeTest, AResponseHoldsForOneChallengeAndAddressAndInEveryByte) {
  const auto check = [&](Socket& caller, const std::string& address) {
    const Bytes challenge = must(make_challenge());
    give(caller, challenge);
    const Bytes response = take(caller, response_size);
    EXPECT_EQ(text_of(response).find(text_of(options.secret).substr(0, 8)), std::string::npos);
    const Credentials own{options.secret, address};
    EXPECT_FALSE(judge_response(own, must(make_challenge()), response));
    EXPECT_FALSE(judge_response({options.secret, "127.0.0.2:7400"}, challenge, response));
    for (std::size_t at = 0; at < response.size(); ++at) {
      Bytes changed = response;
      changed[at] ^= std::byte{1};
      EXPECT_FALSE(judge_response(own, challenge, changed)) << at;
    }
    give(caller, judge_response(own, challenge, response).value().bytes);
  };
  EXPECT_EQ(call_mock(check), "ok");
}

TEST_F(HandshakeTest, AListenerThatReturnsTheCallersOwnProofIsDenied) {
  const auto reflect = [](Socket& caller, const std::string&) {
    give(caller, must(make_challenge()));
    give(caller, ByteView(take(caller, response_size)).last(welcome_size));
    EXPECT_TRUE(ends(caller));
  };
  EXPECT_THAT(call_mock(reflect), fails("denied", "doesn't have this job's secret"));
}

TEST_F(HandshakeTest, AnotherProgramOrProtocolIsNamedAndToldNothing) {
  const auto greet_with = [](std::string greeting) {
    greeting.resize(challenge_size);
    return [greeting](Socket& caller, const std::string&) {
      give(caller, bytes_of(greeting));
      EXPECT_TRUE(ends(caller));
    };
  };
  EXPECT_THAT(call_mock(greet_with("220 ready")), fails("io", "not Perdure"));
  EXPECT_THAT(call_mock(greet_with("PERDURE\x09")), fails("io", "speaks protocol 9"));
}

}  // namespace
}  // namespace perdure::net
