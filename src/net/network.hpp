#pragma once

// Messages between the processes of one job. Only a peer that knows the job's secret is heard.

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "base/result.hpp"
#include "base/settings.hpp"

namespace perdure::net {

using Secret = std::array<std::byte, 32>;

struct Options {
  Secret secret{};
  /// How long a connection, a send or a read may make no progress.
  Duration patience = std::chrono::seconds(20);
  Transport transport = Transport::automatic;
};

/// One end of a connection, used by one thread at a time. After an error it is of no more use.
/// Errors name the peer, and are `timeout`, `denied` for a wrong secret, or else `io`.
class Channel {
 public:
  virtual ~Channel() = default;

  /// Sends one message, made of both. A large one may wait until the peer reads it.
  virtual Status send(ByteView head, ByteView body) = 0;
  /// Waits up to `wait` for the next message, and returns its size. One above `most` is an error.
  /// All of it must then be read.
  virtual Result<std::uint64_t> next_message(std::uint64_t most, Duration wait) = 0;
  /// Fills `into` with the next bytes of that message.
  virtual Status read(MutableBytes into) = 0;
  /// From any thread: makes the call in progress, and all later ones, fail.
  virtual void interrupt() = 0;
};

/// Destroying it interrupts its channels, and waits for their handlers.
class Listener {
 public:
  virtual ~Listener() = default;
  /// What a peer passes to connect. It is short, fit for a message, and holds no secret.
  virtual const std::string& address() const = 0;
};

/// Serves one connection, on a thread of its own, once the peer has shown that it has the secret.
using Handler = std::function<void(Channel&)>;

/// The seam that tests replace. Thread-safe.
class Network {
 public:
  virtual ~Network() = default;

  /// `where` is the `listen` setting, in which empty is this host's address.
  virtual Result<std::unique_ptr<Listener>> listen(const std::string& where, const Options& options,
                                                   Handler handler) = 0;
  virtual Result<std::unique_ptr<Channel>> connect(const std::string& address,
                                                   const Options& options) = 0;
};

Network& real_network();

/// From the kernel's generator, and never from anything weaker.
Result<Secret> make_secret();

/// The same for all processes that can reach each other over loopback, and for no others.
std::uint64_t loopback_id();

}  // namespace perdure::net
