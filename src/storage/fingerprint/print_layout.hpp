#pragma once

// The parts of a file of fingerprints. docs/format.md describes them.

#include <optional>
#include <string_view>
#include <vector>

#include "storage/fingerprint/piece_print.hpp"
#include "storage/format/names.hpp"
#include "storage/tiers/tier.hpp"

namespace perdure::print_layout {

inline constexpr std::size_t header_size = 16;
/// A shard's pieces are numbered through all its regions, and each page but the last has this many.
inline constexpr std::uint64_t pieces_in_page = 1024;

/// Where an envelope lies in the file.
struct Range {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct PageEntry {
  PiecePrint print;
  std::optional<std::uint64_t> checksum;  ///< Of its residues, unless they are all zero.
};

struct ShardTable {
  std::vector<RegionInfo> regions;
  std::vector<Range> pages;
};

struct Index {
  Tolerance tolerance;
  Grid grid;
  Attributes attributes;
  std::vector<ShardId> shards;
  std::vector<Range> tables;  ///< One for each shard.
  std::uint64_t offset = 0;   ///< Its own, once it has been read.
};

std::uint64_t checksum_of(ByteView residues);
/// The bytes in one piece of a region.
std::uint64_t size_of_piece(const RegionInfo& region, std::uint64_t piece);

Bytes header();
Bytes seal(const std::vector<PageEntry>& page);
Bytes seal(const ShardTable& table);
/// The index and the trailer.
Bytes tail(const Index& index);

// Each range that these return lies in the file, before the part that gives it. `path` is for
// messages.

Result<Index> read_index(ObjectReader& file, std::string_view path);
Result<ShardTable> read_table(ObjectReader& file, const Range& range, std::string_view path);
Result<std::vector<PageEntry>> read_page(ObjectReader& file, const Range& range,
                                         std::string_view path);

}  // namespace perdure::print_layout
