#pragma once

// What nodes say to each other. A connection opens one stream, and then asks for ranges of it.

#include <optional>

#include "checkpoint/redundancy/source.hpp"

namespace perdure::peer {

enum class Kind : std::uint8_t {
  // Requests.
  open,   ///< Answered by any number of `working`, and then `opened` or `failed`.
  range,  ///< Answered by `data` until it is whole, or `failed`.
  // Replies.
  opened,
  working,
  data,
  failed,
};

/// The largest body is a chunk.
inline constexpr std::uint64_t most_body_bytes = default_chunk_size;

/// A message is its kind, the hash of its body, and the body. Links do corrupt bytes, and parity of
/// wrong bytes would show only when it is needed.
Status send(net::Channel& channel, Kind kind, ByteView body, std::optional<Hash> hash = {});

struct Message {
  Kind kind;
  ByteView body;
};

/// The body lies in `buffer`.
Result<Message> receive(net::Channel& channel, Duration wait, Bytes& buffer);

struct OpenRequest {
  StreamName name;
  Reach reach = Reach::node;
};

Bytes encode_request(const OpenRequest& request);
std::optional<OpenRequest> decode_request(ByteView body);

}  // namespace perdure::peer
