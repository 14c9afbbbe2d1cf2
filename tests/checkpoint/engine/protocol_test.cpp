#include "checkpoint/engine/protocol.hpp"

#include <gtest/gtest.h>

#include "base/host.hpp"
#include "checkpoint/engine/local_socket.hpp"
#include "support/sandbox.hpp"

namespace perdure::protocol {
namespace {

std::vector<Message> one_of_each() {
  const StoreAddress store{
      "/a",
      "/b c",
      "/d",
      "/e",
      true,
      false,
      true,
      99,
      {{{"flash", "/f", 1, 2, true, 3}, true}},
      4,
      {false, Duration(5), Compression::zstd, true, 6, {{"m", "/m.so", {{"key", "value"}}}}},
      {"AWS_REGION=r"},
      Duration(7),
      8,
      {1, 3}};
  return {Join{store, 7, {1, 2}, 3, 4, Duration(5), Duration(6), Duration(7)},
          FlushTask{1,
                    {{"heat"}, {{1, 2}, 3, 4, 5}, 4},
                    Role::staging,
                    {Role::scratch, named_role(0), Role::persistent},
                    {{{1, 2}, 2, 3, 5}},
                    true},
          Copying{true},
          Leave{true},
          StepDone{2, Error{ErrorKind::no_space, "full", "/d/x", 28}},
          Declined{3},
          Heartbeat{4}};
}

TEST(Protocol, DecodesWhatItEncodes) {
  for (const Message& message : one_of_each()) {
    const std::optional<Message> decoded = decode(encode(message));
    ASSERT_TRUE(decoded);
    EXPECT_EQ(decoded->index(), message.index());
    EXPECT_EQ(encode(*decoded), encode(message));
  }
  const Message join = one_of_each()[0];
  EXPECT_EQ(std::get<Join>(*decode(encode(join))).store, std::get<Join>(join).store);
}

TEST(Protocol, RefusesAMessageThatIsCutShort) {
  for (const Message& message : one_of_each()) {
    const Bytes packet = encode(message);
    for (std::size_t size = 0; size < packet.size(); ++size) {
      EXPECT_FALSE(decode(ByteView(packet).first(size))) << message.index() << ' ' << size;
    }
  }
}

TEST(Protocol, FitsTheLongestErrorInAPacket) {
  const std::string text(mib, 'x');
  EXPECT_LE(encode(StepDone{1, Error{ErrorKind::io, text, text}}).size(), most_packet_bytes);
}

TEST(Protocol, GreetsInAFormThatEveryVersionUnderstands) {
  EXPECT_EQ(text_of(greeting(2)), std::string_view("PRDRHELO\2\0\0\0", 12));
  EXPECT_EQ(parse_greeting(greeting(2)), 2U);
  EXPECT_FALSE(parse_greeting(bytes_of("HTTP/1.1 400")));
}

TEST(LocalSocket, HasOneListenerAndDeliversWhatWasSentBeforeAClose) {
  const std::string name = fmt::format("perdure-test-{:x}", random_id());
  EXPECT_TRUE(connect_to(name).is(ErrorKind::not_found));
  const auto listener = listen_on(name);
  ASSERT_OK(listener);
  EXPECT_TRUE(listen_on(name).is(ErrorKind::exists));

  const auto client = connect_to(name);
  ASSERT_OK(client);
  std::optional<Descriptor> server = accept_own_user(*listener);
  ASSERT_TRUE(server);
  EXPECT_TRUE(receive_packet(*client, std::chrono::milliseconds(1)).is(ErrorKind::timeout));
  ASSERT_OK(send_packet(*client, bytes_of("never read")));
  ASSERT_OK(send_packet(*server, bytes_of("last words")));
  server.reset();
  EXPECT_EQ(text_of(receive_packet(*client, {}).value_or({})), "last words");
  EXPECT_TRUE(receive_packet(*client, {}).is(ErrorKind::not_found));
}

TEST(FlushTask, ReadsFromTheLastTierThatItReached) {
  FlushTask task{.targets = {Role::scratch, Role::persistent}};
  FlushTask failed = task;
  task.finish_step(true);
  failed.finish_step(false);
  EXPECT_EQ(task.source, Role::scratch);
  EXPECT_FALSE(task.needs_slot());
  EXPECT_TRUE(failed.needs_slot());
  failed.finish_step(true);
  EXPECT_TRUE(failed.done);
}

}  // namespace
}  // namespace perdure::protocol
