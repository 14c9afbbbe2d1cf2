#include "net/handshake.hpp"

#include <algorithm>
#include <initializer_list>

#include "kernels/digest.hpp"

namespace perdure::net {
namespace {

constexpr std::string_view greeting = "PERDURE";
/// Raise it when the handshake or the framing changes.
constexpr std::byte protocol_version{1};
constexpr std::size_t proof_size = 32;
constexpr std::size_t offer_size = 2;

static_assert(challenge_size == greeting.size() + 1 + sizeof(Secret));
static_assert(response_size == sizeof(Secret) + offer_size + proof_size);
static_assert(welcome_size == offer_size + proof_size);

Bytes joined(std::initializer_list<ByteView> parts) {
  Bytes whole;
  for (const ByteView part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

Bytes encode_offer(Offer offer) {
  return {static_cast<std::byte>(offer.transport), static_cast<std::byte>(offer.has_rdma)};
}

/// The offer comes just before the proof, in a response and in a welcome.
Offer offer_in(ByteView message) {
  const ByteView offer = message.last(offer_size + proof_size);
  return {static_cast<Transport>(offer[0]), offer[1] != std::byte{0}};
}

/// `body`, followed by a proof of it and of all that was said before.
Bytes with_proof(const Credentials& own, std::string_view role, ByteView before, ByteView body) {
  const std::string context = fmt::format("{} {}\n", role, own.address);
  return joined({body, hmac_sha256(own.secret, joined({bytes_of(context), before, body}))});
}

/// Takes as long wherever the proof is wrong.
bool is_proven(const Credentials& own, std::string_view role, ByteView before, ByteView message) {
  const Bytes right = with_proof(own, role, before, message.first(message.size() - proof_size));
  volatile unsigned difference = 0;
  for (std::size_t at = 0; at < right.size(); ++at) {
    difference = difference | static_cast<unsigned>(right[at] ^ message[at]);
  }
  return difference == 0;
}

Status check_challenge(ByteView challenge) {
  if (!text_of(challenge).starts_with(greeting)) {
    return Error{ErrorKind::io, "what listens there is not Perdure"};
  }
  const std::byte version = challenge[greeting.size()];
  if (version == protocol_version) return {};
  return make_error(ErrorKind::io,
                    "it speaks protocol {}, and this Perdure {}; use one release on all nodes",
                    static_cast<int>(version), static_cast<int>(protocol_version));
}

}  // namespace

Result<Bytes> make_challenge() {
  PERDURE_ASSIGN(const Secret nonce, make_secret());
  return joined({bytes_of(greeting), {&protocol_version, 1}, nonce});
}

std::optional<Welcome> judge_response(const Credentials& own, ByteView challenge,
                                      ByteView response) {
  if (response.size() != response_size || !is_proven(own, "caller", challenge, response)) {
    return std::nullopt;
  }
  return Welcome{
      with_proof(own, "listener", joined({challenge, response}), encode_offer(own.offer)),
      offer_in(response)};
}

Result<Offer> introduce(Stream& stream, const Credentials& own, Duration patience) {
  Bytes challenge(challenge_size);
  PERDURE_TRY(stream.read(challenge, patience));
  PERDURE_TRY(check_challenge(challenge));
  PERDURE_ASSIGN(const Secret nonce, make_secret());
  const Bytes response =
      with_proof(own, "caller", challenge, joined({nonce, encode_offer(own.offer)}));
  PERDURE_TRY(stream.write(std::array{ByteView(response)}));

  // A listener closes in order only to refuse. If it dies or has no room, the connection is reset.
  Bytes welcome(welcome_size);
  const Status heard = stream.read(welcome, patience);
  if (heard.is(ErrorKind::io) && heard.error().system_error == 0) {
    return Error{ErrorKind::denied, "it refuses this job's secret, so it belongs to another job"};
  }
  PERDURE_TRY(heard);
  if (is_proven(own, "listener", joined({challenge, response}), welcome)) return offer_in(welcome);
  return Error{ErrorKind::denied, "it doesn't have this job's secret"};
}

}  // namespace perdure::net
