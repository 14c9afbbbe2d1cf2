#include "net/transport.hpp"

#include <dlfcn.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "base/host.hpp"
#include "base/log.hpp"
#include "net/listener.hpp"
#include "net_fixture.hpp"
#include "support/same_bytes.hpp"

namespace perdure::net {
namespace {

constexpr Offer plain_host{Transport::automatic, false};
constexpr Offer rdma_host{Transport::automatic, true};

TEST(Route, IsUcxOnlyWhereBothEndsHaveRdmaOrOneInsists) {
  const std::vector<std::tuple<Offer, Offer, Route>> cases{
      {plain_host, plain_host, Route::tcp},
      {plain_host, rdma_host, Route::tcp},
      {rdma_host, rdma_host, Route::ucx_over_rdma},
      {rdma_host, {Transport::tcp, true}, Route::tcp},
      {rdma_host, {Transport::ucx, true}, Route::ucx_over_rdma},
      {rdma_host, {Transport::ucx, false}, Route::ucx_over_tcp},
      {plain_host, {Transport::ucx, true}, Route::ucx_over_tcp}};
  for (const auto& [one, other, route] : cases) {
    EXPECT_EQ(must(choose_route(one, other)), route);
    EXPECT_EQ(must(choose_route(other, one)), route);
  }
}

TEST(RdmaDevice, NeedsAnActivePortAndItsDeviceFile) {
  namespace fs = std::filesystem;
  const fs::path root = fs::temp_directory_path() / fmt::format("perdure-rdma-{:x}", random_id());
  const auto write = [&](const fs::path& path, std::string_view text) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  write("sys/devices/mlx5_0/ports/1/state", "1: DOWN\n");
  fs::create_directories(root / "sys/class/infiniband");
  fs::create_directory_symlink("../../devices/mlx5_0", root / "sys/class/infiniband/mlx5_0");
  write("dev/infiniband/uverbs0", "");
  EXPECT_FALSE(has_rdma_device(root));
  write("sys/devices/mlx5_0/ports/2/state", "4: ACTIVE\n");
  EXPECT_TRUE(has_rdma_device(root));
  fs::remove_all(root / "dev");
  EXPECT_FALSE(has_rdma_device(root));
  fs::remove_all(root);
}

class UcxTest : public NetTest {
 protected:
  void SetUp() override {
    if (!why_no_ucx.empty()) GTEST_SKIP() << why_no_ucx;
    options.transport = Transport::ucx;
  }

  /// Between two ends that both make `offer`. Returns whether they took up UCX.
  bool echo_a_large_message(Offer offer) {
    const auto serve = [&](const auto& socket, const std::string& peer, Offer theirs) {
      const auto stream = must(choose_stream(socket, {peer, offer, theirs, false, long_wait}));
      echo(*make_channel(stream, peer, long_wait));
    };
    const auto listener =
        must(start_listener(must(plan_listening("127.0.0.1")), options, offer, serve));
    const std::string address = listener->address();
    const auto socket = must(Socket::dial(Endpoint::parse(address).value(), long_wait));
    const Offer theirs = must(introduce(*socket, {options.secret, address, offer}, long_wait));
    const auto stream = must(choose_stream(socket, {address, offer, theirs, true, long_wait}));
    const auto channel = make_channel(stream, address, long_wait);
    const Bytes message = patterned(mib);
    EXPECT_EQ(outcome(channel->send({}, message)), "ok");
    EXPECT_TRUE(same_bytes(must(receive(*channel)), message));
    return stream != socket;
  }
};

TEST_F(UcxTest, IsTakenUpOnlyWhenChosen) {
  EXPECT_TRUE(echo_a_large_message({Transport::ucx}));
  EXPECT_FALSE(echo_a_large_message(plain_host));
}

TEST_F(UcxTest, RdmaThatDoesNotWorkGivesWayToTcpWithOneWarningUnlessInsistedOn) {
  if (has_rdma_device()) GTEST_SKIP() << "this host has RDMA";
  std::vector<std::string> lines;
  set_log_sink([&](std::string_view line) { lines.emplace_back(line); });
  EXPECT_FALSE(echo_a_large_message(rdma_host));
  EXPECT_FALSE(echo_a_large_message(rdma_host));
  EXPECT_THAT(lines, testing::ElementsAre(HasSubstr("using TCP, since RDMA")));
  EXPECT_THROW(echo_a_large_message({Transport::ucx, true}), std::runtime_error);
  set_log_sink({});
}

TEST_F(UcxTest, OneEndThatInsistsIsEnoughUnlessTheOtherRefuses) {
  const auto listener = listen();
  options.transport = Transport::automatic;
  const std::string large(mib, 'x');
  EXPECT_TRUE(ask(*connect(*listener), large) == large);
  options.transport = Transport::tcp;
  EXPECT_THAT(outcome(try_connect(listener->address())), fails("io", "set them alike"));
}

TEST_F(UcxTest, NeedsTheSecretLikeTcp) {
  const auto listener = listen();
  options.secret = {};
  EXPECT_THAT(outcome(try_connect(listener->address())), fails("denied"));
}

TEST_F(UcxTest, LeavesNoSignalHandlerBehind) {
  const auto listener = listen();
  EXPECT_EQ(ask(*connect(*listener), "hello"), "hello");
  struct sigaction action {};
  ::sigaction(SIGHUP, nullptr, &action);
  EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
  for (int number = 1; number < NSIG; ++number) {
    Dl_info owner{};
    ::sigaction(number, nullptr, &action);
    if (::dladdr(reinterpret_cast<void*>(action.sa_handler), &owner) == 0) continue;
    EXPECT_THAT(owner.dli_fname, testing::Not(HasSubstr("libuc"))) << number;
  }
}

}  // namespace
}  // namespace perdure::net
