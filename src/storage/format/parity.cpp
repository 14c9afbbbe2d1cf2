#include "storage/format/parity.hpp"

#include <algorithm>
#include <charconv>

#include "kernels/erasure.hpp"

namespace perdure {
namespace {

constexpr std::string_view redundant_record = "redundant";

std::string parity_file(const ParityName& name) {
  return fmt::format("{}-{:016x}.parity", name.holder, name.layout);
}

}  // namespace

Bytes image_manifest(const Manifest& manifest) {
  Manifest plain = manifest;
  plain.packs.clear();
  for (Chunk& chunk : plain.chunks) chunk = plain_chunk(chunk.raw_size, chunk.raw_hash);
  return encode(plain);
}

std::uint64_t Segment::start_of(std::uint32_t cut) const {
  return std::min(print.size, cut * ((print.size + of - 1) / of));
}

std::uint64_t ParityPiece::size() const {
  std::uint64_t longest = 0;
  for (const Segment& segment : stripe) longest = std::max(longest, segment.size());
  return longest;
}

void encode(Encoder& out, const ImagePrint& print) {
  out.number(print.size);
  if (print.size == 0) return;
  out.number(print.manifest_size);
  out.hash(print.manifest_hash);
}

ImagePrint decode_image_print(Decoder& in) {
  const std::uint64_t size = in.number(INT64_MAX);
  if (size == 0) return {};
  return {size, in.number(std::min(size, gib)), in.hash()};
}

void encode(Encoder& out, const ParityPiece& piece) {
  out.number(piece.row);
  out.number(piece.stripe.size());
  for (const Segment& segment : piece.stripe) {
    for (const std::uint32_t number : {segment.rank, segment.index, segment.of}) out.number(number);
    encode(out, segment.print);
  }
}

ParityPiece decode_parity_piece(Decoder& in) {
  ParityPiece piece{.row = static_cast<std::uint32_t>(in.number(most_parity_pieces - 1))};
  piece.stripe.resize(in.number(most_data_pieces));
  in.require(!piece.stripe.empty());
  for (Segment& segment : piece.stripe) {
    segment = {in.number32(), in.number32(), in.number32(), decode_image_print(in)};
    in.require(segment.index < segment.of && segment.of <= most_data_pieces);
    if (!in.ok()) segment = {};
  }
  return piece;
}

std::string parity_key(const Series& series, const WriteId& write, const ParityName& name) {
  return write_folder(series, write) + '/' + parity_file(name);
}

std::optional<ParityName> parse_parity_file(std::string_view name) {
  const char* const end = name.data() + name.size();
  ParityName parsed;
  const char* const dash = std::from_chars(name.data(), end, parsed.holder).ptr;
  if (dash != end) std::from_chars(dash + 1, end, parsed.layout, 16);
  return parity_file(parsed) == name ? std::optional(parsed) : std::nullopt;
}

std::string redundant_record_key(const Series& series, const WriteId& write) {
  return fmt::format("{}/{}", write_folder(series, write), redundant_record);
}

bool is_redundancy_file(std::string_view name) {
  return name == redundant_record || parse_parity_file(name);
}

}  // namespace perdure
