// What every transport must do.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <future>
#include <latch>
#include <thread>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "base/threads.hpp"
#include "net_fixture.hpp"
#include "support/same_bytes.hpp"

namespace perdure::net {
namespace {

/// Runs peer/main.cpp.
class PeerProcess {
 public:
  explicit PeerProcess(std::string transport) {
    int input[2];
    int output[2];
    if (::pipe2(input, O_CLOEXEC) != 0 || ::pipe2(output, O_CLOEXEC) != 0) return;
    input_ = Descriptor(input[1]);
    const Descriptor from_peer(output[0]);
    {
      const Descriptor its_input(input[0]);
      const Descriptor its_output(output[1]);
      posix_spawn_file_actions_t actions;
      posix_spawn_file_actions_init(&actions);
      posix_spawn_file_actions_adddup2(&actions, its_input.get(), STDIN_FILENO);
      posix_spawn_file_actions_adddup2(&actions, its_output.get(), STDOUT_FILENO);
      std::string program = PERDURE_NET_PEER;
      const std::array<char*, 3> arguments{program.data(), transport.data(), nullptr};
      EXPECT_EQ(posix_spawn(&pid_, arguments[0], &actions, nullptr, arguments.data(), environ), 0);
      posix_spawn_file_actions_destroy(&actions);
    }
    for (char c = 0; ::read(from_peer.get(), &c, 1) == 1 && c != '\n';) address += c;
  }
  ~PeerProcess() { signal(SIGKILL); }

  /// Returns once it has stopped or died.
  void signal(int number) {
    if (pid_ <= 0) return;
    ::kill(pid_, number);
    ::waitpid(pid_, nullptr, number == SIGSTOP ? WUNTRACED : 0);
    if (number == SIGKILL) pid_ = 0;
  }

  std::string address;

 private:
  pid_t pid_ = 0;
  Descriptor input_;
};

class ChannelTest : public NetTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "ucx" && !why_no_ucx.empty()) GTEST_SKIP() << why_no_ucx;
    options.transport = GetParam() == "ucx" ? Transport::ucx : Transport::tcp;
  }

  /// Has a short patience, which a busy machine may take several tries to connect within.
  std::unique_ptr<Channel> connect_impatiently(const std::string& address) {
    for (options.patience = short_wait;; options.patience *= 2) {
      auto channel = try_connect(address);
      if (!channel.is(ErrorKind::timeout) || options.patience > long_wait) {
        return must(std::move(channel));
      }
    }
  }

  static Status send_until_failure(Channel& channel) {
    const Bytes message(4 * mib);
    for (int count = 0; count < 1000; ++count) PERDURE_TRY(channel.send({}, message));
    return {};
  }
};

TEST_P(ChannelTest, MessagesOfEverySizeArriveWholeAndInOrder) {
  const auto listener = listen();
  const auto channel = connect(*listener);
  const Bytes bytes = patterned(9 * mib + 1);
  for (const std::size_t size : {0UL, 1UL, 4088UL, 8193UL, 70'001UL, mib, mib + 1, bytes.size()}) {
    for (const std::size_t head : {0UL, size / 3, size}) {
      const ByteView message = ByteView(bytes).last(size);
      ASSERT_EQ(outcome(channel->send(message.first(head), message.subspan(head))), "ok");
      ASSERT_TRUE(same_bytes(must(receive(*channel)), message)) << size << ' ' << head;
    }
  }
}

TEST_P(ChannelTest, AMessageMayBeReadInPiecesOfAnySize) {
  const auto listener = listen();
  const auto channel = connect(*listener);
  const Bytes message = patterned(3 * mib);
  ASSERT_EQ(outcome(channel->send({}, message)), "ok");
  Bytes copy(must(channel->next_message(message.size(), long_wait)));
  MutableBytes rest = copy;
  for (std::size_t step = 0; !rest.empty(); step = std::min(3 * step + 1, rest.size())) {
    ASSERT_EQ(outcome(channel->read(rest.first(step))), "ok");
    rest = rest.subspan(step);
  }
  EXPECT_TRUE(same_bytes(copy, message));
}

TEST_P(ChannelTest, SmallRequestsMayBeSentAheadOfTheirAnswers) {
  const auto listener = listen();
  const auto channel = connect(*listener);
  for (int number = 0; number < 200; ++number) {
    ASSERT_EQ(outcome(channel->send(bytes_of(std::to_string(number)), {})), "ok");
  }
  for (int number = 0; number < 200; ++number) {
    ASSERT_EQ(text_of(must(receive(*channel))), std::to_string(number));
  }
}

TEST_P(ChannelTest, WhatWasSentBeforeACloseStillArrives) {
  const Bytes large = patterned(2 * mib);
  const auto listener = listen([&](Channel& caller) {
    EXPECT_EQ(outcome(caller.send({}, large)), "ok");
    EXPECT_EQ(outcome(caller.send(bytes_of("bye"), {})), "ok");
  });
  for (int round = 0; round < 10; ++round) {
    const auto channel = connect(*listener);
    EXPECT_TRUE(same_bytes(must(receive(*channel)), large));
    std::this_thread::sleep_for(round * 2ms);
    EXPECT_EQ(text_of(must(receive(*channel))), "bye");
    EXPECT_THAT(outcome(receive(*channel)), fails("io", "has closed the connection"));
  }
}

TEST_P(ChannelTest, AMessageAboveTheBoundIsAnErrorAndSoIsAllThatFollows) {
  const auto listener = listen();
  const auto channel = connect(*listener);
  ASSERT_EQ(outcome(channel->send(patterned(101), {})), "ok");
  EXPECT_THAT(outcome(channel->next_message(100, long_wait)),
              AllOf(fails("io", "101 bytes"), HasSubstr(listener->address())));
  EXPECT_THAT(ask(*channel, "more"), fails("io", "101 bytes"));
}

TEST_P(ChannelTest, ReadingPastAMessageOrShortOfItIsAnError) {
  const auto listener = listen();
  for (const std::size_t size : {3, 5}) {
    const auto channel = connect(*listener);
    ASSERT_EQ(outcome(channel->send(bytes_of("four"), {})), "ok");
    ASSERT_EQ(must(channel->next_message(4, long_wait)), 4U);
    Bytes buffer(size);
    EXPECT_EQ(channel->read(buffer).ok(), size == 3);
    EXPECT_THAT(outcome(channel->next_message(4, long_wait)), fails("io", "1 bytes"));
  }
}

TEST_P(ChannelTest, TheWaitForAMessageIsTheCallersAndNotThePatience) {
  std::latch may_answer(1);
  const auto listener = listen([&](Channel& caller) {
    may_answer.wait();
    echo(caller);
  });
  EXPECT_THAT(outcome(connect(*listener)->next_message(1, 1ms)), fails("timeout"));
  const auto channel = connect_impatiently(listener->address());
  const std::jthread later([&] {
    std::this_thread::sleep_for(2 * options.patience);
    may_answer.count_down();
  });
  EXPECT_EQ(ask(*channel, "late"), "late");
}

TEST_P(ChannelTest, AnInterruptEndsAWaitOrASendAndAllLaterCalls) {
  std::latch done(1);
  const auto listener = listen([&](Channel&) { done.wait(); });
  options.patience = Duration::max();
  for (const bool sends : {false, true}) {
    const auto channel = connect(*listener);
    const std::jthread later([&] {
      std::this_thread::sleep_for(50ms);
      channel->interrupt();
    });
    EXPECT_THAT(sends ? outcome(send_until_failure(*channel))
                      : outcome(channel->next_message(1, Duration::max())),
                fails("io", "interrupted"));
    EXPECT_THAT(ask(*channel, "more"), fails("io", "interrupted"));
  }
  done.count_down();
}

TEST_P(ChannelTest, AnInterruptAtAnyMomentOfATransferEndsBothSidesAndSparesOtherChannels) {
  const auto listener = listen();
  const Bytes message = patterned(2 * mib + 5);
  const auto work = [&](std::size_t round, std::size_t) -> Status {
    PERDURE_ASSIGN(const auto channel, try_connect(listener->address()));
    const std::jthread later([&] {
      std::this_thread::sleep_for(round * 1ms);
      channel->interrupt();
    });
    while (true) {
      const Status sent = channel->send({}, message);
      const Result<Bytes> answer = sent.ok() ? receive(*channel) : sent.error();
      if (!answer.ok()) {
        EXPECT_THAT(outcome(answer), fails("io", "interrupted"));
        return {};
      }
      EXPECT_TRUE(same_bytes(*answer, message));
    }
  };
  EXPECT_EQ(outcome(parallel_for(24, 3, work)), "ok");
}

TEST_P(ChannelTest, DestroyingAListenerEndsItsHandlersAndConnections) {
  std::atomic<int> ended = 0;
  auto listener = listen([&](Channel& caller) {
    echo(caller);
    ++ended;
  });
  const std::string address = listener->address();
  const std::array channels{connect(*listener), connect(*listener)};
  for (const auto& channel : channels) EXPECT_EQ(ask(*channel, "hello"), "hello");
  listener.reset();
  EXPECT_EQ(ended, 2);
  EXPECT_THAT(outcome(receive(*channels[0])), fails("io", address));
  EXPECT_THAT(outcome(send_until_failure(*channels[1])), fails("io", address));
}

TEST_P(ChannelTest, AHandlerThatThrowsLosesOnlyItsConnection) {
  std::promise<std::string> logged;
  set_log_sink([&](std::string_view line) { logged.set_value(std::string(line)); });
  std::atomic<bool> is_first = true;
  auto listener = listen([&](Channel& caller) {
    if (is_first.exchange(false)) throw std::runtime_error("a bug");
    echo(caller);
  });
  EXPECT_THAT(outcome(receive(*connect(*listener))), fails("io"));
  EXPECT_EQ(ask(*connect(*listener), "hello"), "hello");
  listener.reset();
  set_log_sink({});
  EXPECT_THAT(logged.get_future().get(), HasSubstr("a bug"));
}

TEST_P(ChannelTest, AKilledPeerIsAnErrorAtOnce) {
  PeerProcess peer(GetParam());
  options.secret = {};
  const auto reader = must(try_connect(peer.address));
  const auto writer = must(try_connect(peer.address));
  Bytes message(must(reader->next_message(gib, long_wait)));
  ASSERT_EQ(outcome(reader->read(MutableBytes(message).first(mib))), "ok");
  peer.signal(SIGKILL);
  EXPECT_THAT(outcome(reader->read(MutableBytes(message).subspan(mib))), fails("io", peer.address));
  EXPECT_THAT(outcome(send_until_failure(*writer)), fails("io", peer.address));
}

TEST_P(ChannelTest, AFrozenPeerTimesOut) {
  PeerProcess peer(GetParam());
  options.secret = {};
  const auto reader = connect_impatiently(peer.address);
  const auto writer = connect_impatiently(peer.address);
  Bytes message(must(reader->next_message(gib, long_wait)));
  peer.signal(SIGSTOP);
  EXPECT_THAT(outcome(reader->read(message)), fails("timeout", peer.address));
  EXPECT_THAT(outcome(send_until_failure(*writer)), fails("timeout", peer.address));
  EXPECT_THAT(outcome(try_connect(peer.address)), fails("timeout", peer.address));
}

TEST_P(ChannelTest, APeerThatIsCutOffTimesOut) {
  const bool ran = in_own_namespace([&] {
    const Bytes large(64 * mib);
    const auto listener = listen([&](Channel& caller) { (void)caller.send({}, large); });
    const auto reader = connect_impatiently(listener->address());
    const auto writer = connect_impatiently(listener->address());
    Bytes message(must(reader->next_message(gib, long_wait)));
    set_loopback_up(false);
    EXPECT_THAT(outcome(reader->read(message)), fails("timeout", listener->address()));
    EXPECT_THAT(outcome(send_until_failure(*writer)), fails("timeout", listener->address()));
    EXPECT_THAT(outcome(try_connect(listener->address())), HasSubstr("cannot connect"));
  });
  if (!ran) GTEST_SKIP() << "it takes root to make a network namespace";
}

INSTANTIATE_TEST_SUITE_P(Over, ChannelTest, testing::Values("tcp", "ucx"),
                         [](const auto& instance) { return instance.param; });

}  // namespace
}  // namespace perdure::net
