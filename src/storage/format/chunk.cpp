#include "storage/format/chunk.hpp"

#include <algorithm>

#include "storage/format/envelope.hpp"
#include "storage/format/names.hpp"

namespace perdure {

Chunk plain_chunk(std::uint32_t size, const Hash& hash) {
  return {.raw_size = size, .stored_size = size, .raw_hash = hash, .stored_hash = hash};
}

Chunk zero_chunk(std::uint32_t size, const Hash& hash) {
  return {.raw_size = size, .codec = Codec::zero, .raw_hash = hash};
}

std::uint32_t ChunkList::number_of(const PackRef& pack) {
  const auto index = std::ranges::find(packs, pack) - packs.begin();
  if (static_cast<std::size_t>(index) == packs.size()) packs.push_back(pack);
  return static_cast<std::uint32_t>(index + 1);
}

void ChunkList::drop_unused_packs() {
  std::vector<PackRef> all = std::exchange(packs, {});
  std::vector<std::uint32_t> renumbered(all.size());
  for (Chunk& chunk : chunks) {
    if (chunk.pack == 0) continue;
    std::uint32_t& number = renumbered[chunk.pack - 1];
    if (number == 0) {
      packs.push_back(std::move(all[chunk.pack - 1]));
      number = static_cast<std::uint32_t>(packs.size());
    }
    chunk.pack = number;
  }
}

std::uint64_t ChunkList::raw_bytes() const {
  std::uint64_t total = 0;
  for (const Chunk& chunk : chunks) total += chunk.raw_size;
  return total;
}

void encode_sources(Encoder& out, const ChunkList& list) {
  out.number(list.packs.size());
  for (const PackRef& pack : list.packs) {
    out.text(pack.name);
    out.number(pack.size);
    out.number(pack.written_unix_s);
    out.text(pack.tier);
    out.text(pack.root);
  }
  out.number(list.transforms.size());
  for (const std::string& transform : list.transforms) out.text(transform);
}

void decode_sources(Decoder& in, ChunkList& list) {
  for (std::size_t left = in.count(); left > 0 && in.ok(); --left) {
    list.packs.push_back({in.text(), in.number(), in.number(), in.text(), in.text()});
    in.require(is_pack_reference(list.packs.back().name));
  }
  for (std::size_t left = in.count(); left > 0 && in.ok(); --left) {
    list.transforms.push_back(in.text());
  }
}

void encode(Encoder& out, const Chunk& chunk) {
  out.number(2 * static_cast<std::uint64_t>(chunk.codec) + (chunk.transformed ? 1 : 0));
  out.hash(chunk.raw_hash);
  if (chunk.is_zero()) return;
  out.number(chunk.pack);
  out.number(chunk.offset);
  if (chunk.is_plain()) return;
  out.number(chunk.shuffle);
  out.number(chunk.stored_size);
  out.hash(chunk.stored_hash);
}

Status decode_chunk(Decoder& in, std::uint32_t raw_size, ChunkList& list, std::string_view path) {
  const std::uint64_t form = in.number();
  if (form / 2 > static_cast<std::uint64_t>(last_codec)) {
    return too_new(path, fmt::format("codec {}", form / 2));
  }
  const auto codec = static_cast<Codec>(form / 2);
  const Hash hash = in.hash();
  in.require(raw_size > 0);
  if (codec == Codec::zero) {
    in.require(form % 2 == 0);
    list.chunks.push_back(zero_chunk(raw_size, hash));
    return {};
  }
  Chunk& chunk = list.chunks.emplace_back(plain_chunk(raw_size, hash));
  chunk.codec = codec;
  chunk.transformed = form % 2 == 1;
  chunk.pack = static_cast<std::uint32_t>(in.number(list.packs.size()));
  chunk.offset = in.number(INT64_MAX);
  if (chunk.is_plain()) return {};
  chunk.shuffle = static_cast<std::uint8_t>(in.number(max_shuffle));
  chunk.stored_size = static_cast<std::uint32_t>(in.number(max_stored_size));
  chunk.stored_hash = in.hash();
  in.require(chunk.shuffle > 0 && !(chunk.transformed && list.transforms.empty()));
  return {};
}

}  // namespace perdure
