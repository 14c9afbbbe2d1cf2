#include "storage/remote/protocol.hpp"

#include "storage/remote/url.hpp"

namespace perdure::remote {
namespace {

static_assert(sizeof(Header) == 40);

void encode_piece(Encoder& out, const Piece& piece) {
  encode(out, piece.stamp);
  out.number(piece.is_removal ? 1 : 0);
  out.number(piece.index);
  out.number(piece.data);
  out.number(piece.total);
  out.number(piece.size);
  out.number(piece.version);
  out.hash(piece.hash);
}

Piece decode_piece(Decoder& in) {
  Piece piece{decode_stamp(in), in.number(1) != 0,        in.number32(), in.number32(),
              in.number32(),    in.number(INT64_MAX / 2), in.number()};
  piece.hash = in.hash();
  in.require(piece.data >= 1 && piece.data <= piece.total && piece.index < piece.total &&
             piece.total <= most_pools);
  return piece;
}

}  // namespace

Status send_message(net::Channel& channel, Header header, ByteView fields, ByteView data) {
  header.fields_size = static_cast<std::uint32_t>(fields.size());
  const ByteView fixed = std::as_bytes(std::span(&header, 1));
  if (fields.empty()) return channel.send(fixed, data);
  Bytes head(fixed.begin(), fixed.end());
  head.insert(head.end(), fields.begin(), fields.end());
  return channel.send(head, data);
}

Result<Message> receive_message(net::Channel& channel, Duration wait) {
  PERDURE_ASSIGN(const std::uint64_t size,
                 channel.next_message(sizeof(Header) + most_field_bytes + most_data_bytes, wait));
  Message message;
  PERDURE_TRY(channel.read(std::as_writable_bytes(std::span(&message.header, 1))));
  const std::uint64_t rest = size - sizeof(Header);
  const std::uint64_t fields_size = message.header.fields_size;
  if (fields_size > std::min(rest, most_field_bytes) || rest - fields_size > most_data_bytes) {
    return Error{ErrorKind::io, "the sizes in a message don't add up"};
  }
  message.data_size = rest - fields_size;
  message.fields.resize(fields_size);
  PERDURE_TRY(channel.read(message.fields));
  return message;
}

void encode(Encoder& out, const Hello& hello) {
  out.number(protocol_version);
  out.text(hello.name);
  out.fixed64(hello.lease);
  out.number(static_cast<std::uint64_t>(hello.term.count()));
  out.number(hello.is_new ? 1 : 0);
  out.fixed64(hello.replaced);
}

Hello decode_hello(Decoder& in) {
  in.require(in.number() == protocol_version);
  return {in.text(), in.fixed64(), Duration(in.number(INT64_MAX / 2)), in.number(1) != 0,
          in.fixed64()};
}

std::string decode_key(Decoder& in) {
  std::string key = in.text();
  in.require(key.size() <= longest_key + 1);
  return key;
}

void encode(Encoder& out, const Stamp& stamp) {
  out.fixed64(stamp.counter);
  out.fixed64(stamp.writer);
}

Stamp decode_stamp(Decoder& in) { return {in.fixed64(), in.fixed64()}; }

void encode(Encoder& out, const Sighting& sighting) {
  encode_piece(out, sighting.piece);
  out.number(sighting.is_settled ? 1 : 0);
  out.number(sighting.is_at_work ? 1 : 0);
  out.number(sighting.handle);
}

Sighting decode_sighting(Decoder& in) {
  return {decode_piece(in), in.number(1) != 0, in.number(1) != 0, in.number()};
}

void encode(Encoder& out, const std::vector<Sighting>& sightings) {
  out.number(sightings.size());
  for (const Sighting& sighting : sightings) encode(out, sighting);
}

std::vector<Sighting> decode_sightings(Decoder& in) {
  std::vector<Sighting> sightings(in.count(sizeof(Stamp)));
  for (Sighting& sighting : sightings) sighting = decode_sighting(in);
  return sightings;
}

void encode(Encoder& out, const Commit& commit) {
  out.text(commit.key);
  encode_piece(out, commit.piece);
  out.number(static_cast<std::uint64_t>(commit.kind));
  encode(out, commit.newest);
  out.number(commit.claim);
  out.text(commit.trailer);
}

Commit decode_commit(Decoder& in) {
  constexpr auto last = static_cast<std::uint64_t>(Commit::Kind::alone_if_absent);
  return {decode_key(in),   decode_piece(in), static_cast<Commit::Kind>(in.number(last)),
          decode_stamp(in), in.number(),      in.text()};
}

void encode(Encoder& out, const Listing& listing) {
  out.number(listing.knows_name ? 1 : 0);
  out.number(listing.items.size());
  for (const Listing::Item& item : listing.items) {
    out.text(item.key);
    encode(out, item.sightings);
  }
  out.number(listing.has_more ? 1 : 0);
}

Listing decode_listing(Decoder& in) {
  Listing listing{in.number(1) != 0};
  listing.items.resize(in.count(2));
  for (Listing::Item& item : listing.items) item = {decode_key(in), decode_sightings(in)};
  listing.has_more = in.number(1) != 0;
  in.require(!listing.has_more || !listing.items.empty());
  return listing;
}

Status check_decoded(const Decoder& in) {
  if (in.finished()) return {};
  return Error{ErrorKind::unsupported, "a message is malformed, or from another release"};
}

}  // namespace perdure::remote
