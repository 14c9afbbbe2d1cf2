#pragma once

// How two ends prove to each other that they have the job's secret, without sending it:
//
//   listener: challenge = "PERDURE", protocol version, nonce
//   caller:   response  = nonce, offer, HMAC("caller", address, challenge, nonce, offer)
//   listener: welcome   = offer, HMAC("listener", address, challenge, response, offer)
//
// Fresh nonces defeat a replay, and the roles a reflection. The address is the one that was called,
// so whoever takes over a dead listener's port can't pass a caller's proof on to a live one.

#include <optional>
#include <string>

#include "net/stream.hpp"

namespace perdure::net {

inline constexpr std::size_t challenge_size = 40;
inline constexpr std::size_t response_size = 66;
inline constexpr std::size_t welcome_size = 34;

/// What one end can do, and wants, for the messages that follow.
struct Offer {
  Transport transport = Transport::tcp;
  bool has_rdma = false;
};

struct Credentials {
  Secret secret{};
  std::string address;  ///< The listener's.
  Offer offer;          ///< This end's.
};

Result<Bytes> make_challenge();

struct Welcome {
  Bytes bytes;  ///< To be sent.
  Offer caller;
};

/// The listener's side. Gives nothing unless `response` proves the secret.
std::optional<Welcome> judge_response(const Credentials& own, ByteView challenge,
                                      ByteView response);

/// The caller's side. Returns the listener's offer.
Result<Offer> introduce(Stream& stream, const Credentials& own, Duration patience);

}  // namespace perdure::net
