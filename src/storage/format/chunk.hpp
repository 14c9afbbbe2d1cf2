#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/hash.hpp"
#include "storage/format/codec.hpp"
#include "storage/format/encoding.hpp"

namespace perdure {

/// A run of changed bytes costs about one chunk more than its length.
inline constexpr std::uint32_t default_chunk_size = 512 * kib;
inline constexpr std::uint32_t max_chunk_size = 64 * mib;
/// A module may make a chunk larger.
inline constexpr std::uint32_t max_stored_size = 2 * max_chunk_size;

struct Chunk {
  std::uint32_t pack = 0;    ///< 0: the file that lists it. Else 1 + an index into `packs`.
  std::uint64_t offset = 0;  ///< In that file, unless it has been repacked since.
  std::uint32_t raw_size = 0;
  std::uint32_t stored_size = 0;
  Codec codec = Codec::raw;
  Hash raw_hash;
  Hash stored_hash;
  std::uint8_t shuffle = 1;
  bool transformed = false;  ///< After its codec, it went through the list's `transforms`.

  /// Whether its stored bytes are its raw ones.
  bool is_plain() const { return codec == Codec::raw && !transformed; }
  bool is_zero() const { return codec == Codec::zero; }
  /// Whether the file that lists it also has bytes of it.
  bool is_own() const { return pack == 0 && !is_zero(); }

  bool operator==(const Chunk&) const = default;
};

Chunk plain_chunk(std::uint32_t size, const Hash& hash);
Chunk zero_chunk(std::uint32_t size, const Hash& hash);

/// What tells one chunk's contents from another's, wherever and however they are stored.
struct ChunkKey {
  Hash hash;
  std::uint32_t size = 0;

  bool operator==(const ChunkKey&) const = default;

  struct Hasher {
    std::size_t operator()(const ChunkKey& key) const { return key.hash.low; }
  };
};

inline ChunkKey key_of(const Chunk& chunk) { return {chunk.raw_hash, chunk.raw_size}; }

/// Another pack of the series that has some of a list's chunks.
struct PackRef {
  std::string name;                  ///< See pack_reference.
  std::uint64_t size = 0;            ///< When the offsets were taken. A repack changes it.
  std::uint64_t written_unix_s = 0;  ///< Its chunks' age counts from here.
  /// A pack refers only to its own tier, and leaves these empty. A slot gives the tier's name and,
  /// for a reader that hasn't the job's settings, the path of any but the persistent one.
  std::string tier;
  std::string root;

  bool operator==(const PackRef&) const = default;
};

struct ChunkList {
  std::vector<PackRef> packs;
  std::vector<std::string> transforms;  ///< See Modules::transforms.
  std::vector<Chunk> chunks;

  /// The number that chunks in `pack` have, adding it if it is new.
  std::uint32_t number_of(const PackRef& pack);
  /// Drops the packs that no chunk is in.
  void drop_unused_packs();
  std::uint64_t raw_bytes() const;
};

/// The fewest bytes that a chunk is encoded in.
inline constexpr std::size_t least_chunk_bytes = 1 + sizeof(Hash);

/// A list's packs and transforms, which come before its chunks.
void encode_sources(Encoder& out, const ChunkList& list);
void decode_sources(Decoder& in, ChunkList& list);

/// All of a chunk but its raw size.
void encode(Encoder& out, const Chunk& chunk);
/// Adds it to `list`. Fails only for a codec that is too new; see `in` for anything else.
Status decode_chunk(Decoder& in, std::uint32_t raw_size, ChunkList& list, std::string_view path);

}  // namespace perdure
