#include "checkpoint/redundancy/peer_protocol.hpp"

#include <array>

namespace perdure::peer {
namespace {

constexpr std::size_t head_size = 1 + sizeof(Hash);

/// The kind is part of it, so that damage to that shows too.
Hash seal_of(std::uint64_t kind, Hash body) { return {body.low ^ kind, body.high}; }

}  // namespace

Status send(net::Channel& channel, Kind kind, ByteView body, std::optional<Hash> hash) {
  const auto number = static_cast<std::uint64_t>(kind);
  Encoder head;
  head.number(number);
  head.hash(seal_of(number, hash ? *hash : hash_bytes(body)));
  return channel.send(head.bytes(), body);
}

Result<Message> receive(net::Channel& channel, Duration wait, Bytes& buffer) {
  const Error garbled{ErrorKind::io, "a message between nodes fails its checksum"};
  PERDURE_ASSIGN(const std::uint64_t size, channel.next_message(head_size + most_body_bytes, wait));
  if (size < head_size) return garbled;
  std::array<std::byte, head_size> head{};
  PERDURE_TRY(channel.read(head));
  if (buffer.size() < size - head_size) buffer.resize(size - head_size);
  const MutableBytes body = MutableBytes(buffer).first(size - head_size);
  PERDURE_TRY(channel.read(body));
  Decoder in(head);
  const std::uint64_t kind = in.number(static_cast<std::uint64_t>(Kind::failed));
  if (in.hash() != seal_of(kind, hash_bytes(body)) || !in.finished()) return garbled;
  return Message{static_cast<Kind>(kind), body};
}

Bytes encode_request(const OpenRequest& request) {
  const StreamName& name = request.name;
  Encoder out;
  perdure::encode(out, ShardId{name.series, name.write});
  out.optional_number(name.parity ? std::optional(name.parity->holder) : std::nullopt);
  if (name.parity) out.fixed64(name.parity->layout);
  out.number(name.number);
  out.number(static_cast<std::uint64_t>(request.reach));
  return std::move(out).bytes();
}

std::optional<OpenRequest> decode_request(ByteView body) {
  Decoder in(body);
  const ShardId id = decode_shard_id(in);
  OpenRequest request{{id.series, id.write}};
  if (const auto holder = in.optional_number(UINT32_MAX)) {
    request.name.parity = {static_cast<std::uint32_t>(*holder), in.fixed64()};
  }
  request.name.number = in.number32();
  request.reach = static_cast<Reach>(in.number(static_cast<std::uint64_t>(Reach::everywhere)));
  return in.finished() ? std::optional(request) : std::nullopt;
}

}  // namespace perdure::peer
