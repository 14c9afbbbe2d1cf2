#pragma once

#include <list>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "net/handshake.hpp"

namespace perdure::net {

/// Connections that are waiting to prove the secret. One more pushes the oldest out.
inline constexpr std::size_t most_strangers = 64;

/// A connection that has proved the secret. Until reset_on_close says otherwise, closing it tells
/// the caller to try again.
struct Arrival {
  Descriptor socket;
  std::string peer;
  Welcome welcome;
};

/// Takes the connections of a listening socket through the handshake, all on the caller's thread,
/// so that a stranger costs no more than a descriptor.
class Gate {
 public:
  Gate(Descriptor listening, Credentials credentials, Duration patience);

  /// Waits until something happens or `wake` is readable. Often nobody has arrived by then.
  std::vector<Arrival> wait(int wake);

 private:
  struct Stranger {
    Descriptor socket;
    std::string peer;
    Instant since;
    Bytes challenge;
    Bytes response;
  };

  /// When the next connection may be accepted.
  Instant opens_at() const;
  bool accept_one(Instant now);
  /// Whether it is done with.
  bool hear(Stranger& stranger, std::vector<Arrival>& arrivals) const;

  Descriptor listening_;
  Credentials credentials_;
  Duration patience_;
  std::list<Stranger> strangers_;  ///< Oldest first.
  Instant paused_until_;
};

}  // namespace perdure::net
