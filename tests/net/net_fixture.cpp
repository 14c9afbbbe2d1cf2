#include "net_fixture.hpp"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <future>

#include "base/descriptor.hpp"

namespace perdure::net {
namespace {

thread_local bool has_own_namespace = false;

}  // namespace

Result<Bytes> receive(Channel& channel, Duration wait) {
  PERDURE_ASSIGN(const std::uint64_t size, channel.next_message(64 * mib, wait));
  Bytes message(size);
  PERDURE_TRY(channel.read(message));
  return message;
}

std::string ask(Channel& channel, std::string_view text) {
  if (const Status sent = channel.send(bytes_of(text), {}); !sent.ok()) return outcome(sent);
  const Result<Bytes> answer = receive(channel);
  return answer.ok() ? std::string(text_of(*answer)) : outcome(answer);
}

Bytes patterned(std::size_t size) {
  Bytes bytes(size);
  for (std::size_t at = 0; at < size; ++at) bytes[at] = static_cast<std::byte>(at % 251);
  return bytes;
}

void echo(Channel& channel) {
  while (true) {
    const Result<Bytes> message = receive(channel, Duration::max());
    if (!message.ok() || !channel.send({}, *message).ok()) return;
  }
}

bool in_own_namespace(const std::function<void()>& body) {
  const auto run = [&] {
    has_own_namespace = ::unshare(CLONE_NEWNET) == 0;
    if (!has_own_namespace) return false;
    set_loopback_up(true);
    body();
    return true;
  };
  return std::async(std::launch::async, run).get();
}

void set_loopback_up(bool up) {
  ASSERT_TRUE(has_own_namespace);
  const Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  std::string_view("lo").copy(request.ifr_name, IFNAMSIZ);
  request.ifr_flags = up ? IFF_UP : 0;
  ASSERT_EQ(::ioctl(socket.get(), SIOCSIFFLAGS, &request), 0);
}

}  // namespace perdure::net
