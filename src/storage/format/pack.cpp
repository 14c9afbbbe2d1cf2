#include "storage/format/pack.hpp"

#include <array>

#include "storage/format/envelope.hpp"

namespace perdure {
namespace {

constexpr std::string_view trailer_magic = "PRDRTAIL";
constexpr std::size_t trailer_size = 16;
constexpr std::uint64_t max_index_size = gib;

/// The index is a list of sections. A reader passes over those of an unknown even kind, and
/// refuses the pack for an unknown odd one.
constexpr std::uint64_t manifest_section = 1;
constexpr std::uint64_t loose_section = 3;

Bytes header_of(std::uint32_t version) {
  Encoder out;
  out.raw(bytes_of(magic::pack));
  out.fixed32(version);
  out.fixed32(~version);  // Tells a newer format from a flipped bit.
  return std::move(out).bytes();
}

Status check_header(const ReadRange& read, std::string_view path) {
  Bytes header(pack_header_size);
  PERDURE_TRY(read(0, header));
  const std::uint32_t version = Decoder(ByteView(header).subspan(magic::pack.size())).fixed32();
  if (header != header_of(version)) return damage(path, "its header is wrong");
  if (version > format_version) return too_new(path, fmt::format("format {}", version));
  return {};
}

Bytes encode_loose(const ChunkList& loose) {
  Encoder out;
  encode_sources(out, loose);
  out.number(loose.chunks.size());
  for (const Chunk& chunk : loose.chunks) {
    out.number(chunk.raw_size);
    encode(out, chunk);
  }
  return std::move(out).bytes();
}

Result<ChunkList> decode_loose(ByteView section, std::string_view path) {
  Decoder in(section);
  ChunkList loose;
  decode_sources(in, loose);
  for (std::size_t left = in.count(least_chunk_bytes); left > 0 && in.ok(); --left) {
    PERDURE_TRY(
        decode_chunk(in, static_cast<std::uint32_t>(in.number(max_chunk_size)), loose, path));
  }
  if (!in.finished()) return damage(path, "its list of chunks contradicts itself");
  return loose;
}

Result<PackIndex> decode_index(ByteView payload, std::string_view path) {
  PackIndex index;
  Decoder in(payload);
  while (in.ok() && !in.finished()) {
    const std::uint64_t kind = in.number();
    const ByteView section = in.raw(in.count());
    if (kind == manifest_section) {
      PERDURE_ASSIGN(Manifest manifest, decode_manifest(section, path));
      index.manifests.push_back(std::move(manifest));
    } else if (kind == loose_section) {
      in.require(index.loose.chunks.empty());
      PERDURE_ASSIGN(index.loose, decode_loose(section, path));
    } else if (kind % 2 == 1) {
      return too_new(path, fmt::format("an index section of kind {}", kind));
    }
  }
  if (!in.ok()) return damage(path, "its index contradicts itself");
  return index;
}

}  // namespace

Bytes pack_header() { return header_of(format_version); }

std::vector<const ChunkList*> PackIndex::lists() const {
  std::vector<const ChunkList*> all{&loose};
  for (const Manifest& manifest : manifests) all.push_back(&manifest);
  return all;
}

Bytes pack_tail(std::span<const Manifest> manifests, const ChunkList& loose) {
  Encoder sections;
  for (const Manifest& manifest : manifests) {
    sections.number(manifest_section);
    sections.text(text_of(encode(manifest)));
  }
  if (!loose.chunks.empty()) {
    sections.number(loose_section);
    sections.text(text_of(encode_loose(loose)));
  }
  Encoder out;
  out.raw(seal_envelope(magic::index, sections.bytes()));
  out.fixed64(out.bytes().size());
  out.raw(bytes_of(trailer_magic));
  return std::move(out).bytes();
}

Result<PackIndex> read_pack_index(std::uint64_t pack_size, const ReadRange& read,
                                  std::string_view path) {
  if (pack_size < pack_header_size + trailer_size) return damage(path, "it is cut short");
  PERDURE_TRY(check_header(read, path));

  std::array<std::byte, trailer_size> trailer{};
  const std::uint64_t index_end = pack_size - trailer_size;
  PERDURE_TRY(read(index_end, trailer));
  Decoder in(trailer);
  const std::uint64_t index_size = in.fixed64();
  const auto cut_short = [&] { return damage(path, "it is cut short, or its end is overwritten"); };
  if (text_of(in.raw(trailer_magic.size())) != trailer_magic ||
      index_size > std::min(index_end - pack_header_size, max_index_size)) {
    return cut_short();
  }
  // No checksum covers that size, so much isn't allocated before it is seen to lead to an index.
  if (index_size > mib) {
    std::array<std::byte, magic::index.size()> start{};
    PERDURE_TRY(read(index_end - index_size, start));
    if (text_of(start) != magic::index) return cut_short();
  }

  Bytes index(index_size);
  PERDURE_TRY(read(index_end - index_size, index));
  PERDURE_ASSIGN(const ByteView payload, open_envelope(magic::index, index, path));
  return decode_index(payload, path);
}

}  // namespace perdure
