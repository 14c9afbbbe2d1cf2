#pragma once

// What parity is made of, and the names of its files.

#include <optional>
#include <string>
#include <vector>

#include "storage/format/manifest.hpp"

namespace perdure {

/// Parity covers a shard's image: its raw chunks in order, and then this. It is the same whichever
/// tier the shard is read from. `manifest` must have its hashes.
Bytes image_manifest(const Manifest& manifest);

/// Tells one image from any other.
struct ImagePrint {
  std::uint64_t size = 0;
  std::uint64_t manifest_size = 0;
  Hash manifest_hash;

  bool operator==(const ImagePrint&) const = default;
};

/// One of the equal cuts of a rank's image.
struct Segment {
  std::uint32_t rank = 0;
  std::uint32_t index = 0;
  std::uint32_t of = 1;
  ImagePrint print;  ///< Empty in a plan.

  std::uint64_t offset() const { return start_of(index); }
  std::uint64_t size() const { return start_of(index + 1) - offset(); }
  bool operator==(const Segment&) const = default;

 private:
  std::uint64_t start_of(std::uint32_t cut) const;
};

/// One row of parity over a stripe of segments, which are padded with zeros to the longest.
struct ParityPiece {
  std::vector<Segment> stripe;
  std::uint32_t row = 0;

  std::uint64_t size() const;
};

void encode(Encoder& out, const ImagePrint& print);
ImagePrint decode_image_print(Decoder& in);
void encode(Encoder& out, const ParityPiece& piece);
ParityPiece decode_parity_piece(Decoder& in);

/// A pack, in a write's folder, of the pieces that one rank holds under one layout of stripes.
struct ParityName {
  std::uint32_t holder = 0;
  std::uint64_t layout = 0;

  auto operator<=>(const ParityName&) const = default;
};

std::string parity_key(const Series& series, const WriteId& write, const ParityName& name);
std::optional<ParityName> parse_parity_file(std::string_view name);

/// In a write's folder on a node: every rank has its shard, and its share of the parity.
std::string redundant_record_key(const Series& series, const WriteId& write);
/// Whether a file in a write's folder is parity, or that record.
bool is_redundancy_file(std::string_view name);

}  // namespace perdure
