#include "net/network.hpp"

#include <sys/random.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/host.hpp"
#include "base/text_file.hpp"
#include "base/units.hpp"
#include "kernels/hash.hpp"
#include "net/listener.hpp"
#include "net/transport.hpp"

namespace perdure::net {
namespace {

struct Introduced {
  std::shared_ptr<Socket> socket;
  Offer offer;
};

Result<Introduced> call_once(const Endpoint& peer, const Credentials& own, Duration patience) {
  PERDURE_ASSIGN(auto socket, Socket::dial(peer, patience));
  PERDURE_ASSIGN(const Offer offer, introduce(*socket, own, patience));
  return Introduced{std::move(socket), offer};
}

/// A listener resets the connections that it has no room for just now.
Result<Introduced> call(const Endpoint& peer, const Credentials& own, Duration patience) {
  using std::chrono::milliseconds;
  const Instant start = real_clock().now();
  for (Duration pause = milliseconds(2);;
       pause = std::min<Duration>(2 * pause, milliseconds(200))) {
    Result<Introduced> introduced = call_once(peer, own, patience);
    const int code = introduced.ok() ? 0 : introduced.error().system_error;
    if (code != ECONNRESET && code != EPIPE) return introduced;
    if (real_clock().now() - start >= patience) {
      return make_error(ErrorKind::timeout, "it has had no room for another connection for {}",
                        format_duration(patience));
    }
    real_clock().sleep(pause);
  }
}

class RealNetwork final : public Network {
 public:
  Result<std::unique_ptr<Listener>> listen(const std::string& where, const Options& options,
                                           Handler handler) override {
    return without_exceptions([&]() -> Result<std::unique_ptr<Listener>> {
      PERDURE_ASSIGN(const ListenPlan plan, plan_listening(where));
      PERDURE_ASSIGN(const Offer own, make_offer(options.transport, plan.advertised));
      const auto serve = [=](const auto& socket, const std::string& peer, Offer theirs) {
        // A failure is the caller's to report.
        const auto stream = choose_stream(socket, {peer, own, theirs, false, options.patience});
        if (stream.ok()) handler(*make_channel(*stream, peer, options.patience));
      };
      return start_listener(plan, options, own, serve);
    });
  }

  Result<std::unique_ptr<Channel>> connect(const std::string& address,
                                           const Options& options) override {
    auto channel = without_exceptions([&]() -> Result<std::unique_ptr<Channel>> {
      const std::optional<Endpoint> peer = Endpoint::parse(address);
      if (!peer) return Error{ErrorKind::invalid_argument, "that is not an address and a port"};
      PERDURE_ASSIGN(const Offer own, make_offer(options.transport, peer->host));
      PERDURE_ASSIGN(const Introduced introduced,
                     call(*peer, {options.secret, peer->text(), own}, options.patience));
      const Meeting meeting{address, own, introduced.offer, true, options.patience};
      PERDURE_ASSIGN(auto stream, choose_stream(introduced.socket, meeting));
      return make_channel(std::move(stream), address, options.patience);
    });
    if (channel.ok()) return channel;
    return channel.error().within("cannot connect to " + address);
  }
};

}  // namespace

Network& real_network() {
  static auto* const network = new RealNetwork;  // Threads may use it while the process exits.
  return *network;
}

Result<Secret> make_secret() {
  Secret secret;
  // So few bytes never come in pieces, but a signal may end the wait for them just after boot.
  while (::getrandom(secret.data(), secret.size(), 0) != std::ssize(secret)) {
    if (errno != EINTR) return system_failure("get random bytes from", "the kernel", errno);
  }
  return secret;
}

std::uint64_t loopback_id() {
  const Result<std::string> boot = read_small_file("/proc/sys/kernel/random/boot_id");
  struct stat space {};
  const bool is_known = boot.ok() && ::stat("/proc/thread-self/ns/net", &space) == 0;
  const std::string facts = is_known ? fmt::format("{} {}", *boot, space.st_ino) : host_name();
  return hash_bytes(bytes_of(facts)).low;
}

}  // namespace perdure::net
