#include "storage/fingerprint/print_layout.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "storage/fingerprint/print_file.hpp"
#include "storage/format/envelope.hpp"
#include "storage/format/manifest.hpp"

namespace perdure::print_layout {
namespace {

constexpr std::string_view page_magic = "PRDRFPAG";
constexpr std::string_view table_magic = "PRDRFTAB";
constexpr std::string_view index_magic = "PRDRFIDX";
constexpr std::string_view trailer_magic = "PRDRTAIL";

constexpr std::size_t trailer_size = 16;

constexpr std::uint64_t flag_aliases = 1;
constexpr std::uint64_t flag_residues = 2;

constexpr std::size_t least_entry_bytes = 1 + sizeof(Hash) + sizeof(Sums);
constexpr std::size_t least_region_bytes = 9;
constexpr std::uint64_t most_page_bytes =
    envelope_overhead + 2 + pieces_in_page * (least_entry_bytes + sizeof(std::uint64_t));
constexpr std::uint64_t most_table_bytes = gib;

Bytes header_of(std::uint32_t version) {
  Encoder out;
  out.raw(bytes_of(print_magic));
  out.fixed32(version);
  out.fixed32(~version);  // Tells a newer format from a flipped bit.
  return std::move(out).bytes();
}

void put_range(Encoder& out, const Range& range) {
  out.number(range.offset);
  out.number(range.size);
}

Range get_range(Decoder& in, std::uint64_t end, std::uint64_t most_bytes) {
  const std::uint64_t offset = in.number(end);
  in.require(offset >= header_size);
  return {offset, in.number(std::min(end - offset, most_bytes))};
}

double get_bound(Decoder& in) {
  const std::uint64_t bits = in.fixed64();
  // By its bits, since a comparison with NaN may trap in the application's thread.
  in.require(bits < std::bit_cast<std::uint64_t>(HUGE_VAL));
  return in.ok() ? std::bit_cast<double>(bits) : 0;
}

void put_bound(Encoder& out, double bound) {
  out.fixed64(std::bit_cast<std::uint64_t>(std::fabs(bound)));
}

Result<Bytes> read_range(ObjectReader& file, const Range& range) {
  Bytes bytes(range.size);
  PERDURE_TRY(file.read(range.offset, bytes));
  return bytes;
}

/// Checks the header and the trailer.
Result<Range> find_index(ObjectReader& file, std::string_view path) {
  if (file.size() < header_size + trailer_size) return damage(path, "it is cut short");
  PERDURE_ASSIGN(const Bytes head, read_range(file, {0, header_size}));
  const std::uint32_t version = Decoder(ByteView(head).subspan(print_magic.size())).fixed32();
  if (head != header_of(version)) return damage(path, "its header is wrong");
  if (version > format_version) return too_new(path, fmt::format("format {}", version));

  const std::uint64_t end = file.size() - trailer_size;
  PERDURE_ASSIGN(const Bytes trailer, read_range(file, {end, trailer_size}));
  Decoder in(trailer);
  const std::uint64_t size = in.fixed64();
  const auto cut_short = [&] { return damage(path, "it is cut short, or its end is overwritten"); };
  if (text_of(in.raw(trailer_magic.size())) != trailer_magic || size < envelope_overhead ||
      size > std::min(end - header_size, most_table_bytes)) {
    return cut_short();
  }
  // No checksum covers that size, so it isn't allocated before it is seen to lead to an index.
  PERDURE_ASSIGN(const Bytes start, read_range(file, {end - size, index_magic.size()}));
  if (text_of(start) != index_magic) return cut_short();
  return Range{end - size, size};
}

}  // namespace

std::uint64_t checksum_of(ByteView residues) { return hash_bytes(residues).low; }

std::uint64_t size_of_piece(const RegionInfo& region, std::uint64_t piece) {
  const std::uint64_t size = piece_size(region);
  return std::min(size, region.size_bytes() - piece * size);
}

Bytes header() { return header_of(format_version); }

Bytes seal(const std::vector<PageEntry>& page) {
  Encoder out;
  out.number(page.size());
  for (const auto& [print, checksum] : page) {
    out.number((print.has_aliases ? flag_aliases : 0) + (checksum ? flag_residues : 0));
    out.hash(print.hash);
    for (const std::uint64_t sum : {print.sums.bins, print.sums.exact, print.sums.loose}) {
      out.fixed64(sum);
    }
    if (checksum) out.fixed64(*checksum);
  }
  return seal_envelope(page_magic, out.bytes());
}

Result<std::vector<PageEntry>> read_page(ObjectReader& file, const Range& range,
                                         std::string_view path) {
  PERDURE_ASSIGN(const Bytes bytes, read_range(file, range));
  PERDURE_ASSIGN(const ByteView payload, open_envelope(page_magic, bytes, path));
  Decoder in(payload);
  std::vector<PageEntry> page(in.count(least_entry_bytes));
  for (auto& [print, checksum] : page) {
    const std::uint64_t flags = in.number(flag_aliases + flag_residues);
    print = {in.hash(), {in.fixed64(), in.fixed64(), in.fixed64()}, (flags & flag_aliases) != 0};
    if ((flags & flag_residues) != 0) checksum = in.fixed64();
  }
  if (!in.finished()) return damage(path, "a page of fingerprints contradicts itself");
  return page;
}

Bytes seal(const ShardTable& table) {
  Encoder out;
  out.number(table.regions.size());
  for (const RegionInfo& region : table.regions) encode(out, region);
  out.number(table.pages.size());
  for (const Range& page : table.pages) put_range(out, page);
  return seal_envelope(table_magic, out.bytes());
}

Result<ShardTable> read_table(ObjectReader& file, const Range& range, std::string_view path) {
  PERDURE_ASSIGN(const Bytes bytes, read_range(file, range));
  PERDURE_ASSIGN(const ByteView payload, open_envelope(table_magic, bytes, path));
  Decoder in(payload);
  ShardTable table;
  std::uint64_t pieces = 0;
  for (std::size_t left = in.count(least_region_bytes); left > 0 && in.ok(); --left) {
    PERDURE_ASSIGN(RegionInfo region, decode_region_info(in, path));
    in.require(in.ok() && !__builtin_add_overflow(pieces, piece_count(region), &pieces));
    table.regions.push_back(std::move(region));
  }
  table.pages.resize(in.count(2));
  for (Range& page : table.pages) page = get_range(in, range.offset, most_page_bytes);
  in.require(table.pages.size() ==
             pieces / pieces_in_page + (pieces % pieces_in_page != 0 ? 1 : 0));
  if (!in.finished()) return damage(path, "its table of regions contradicts itself");
  return table;
}

Bytes tail(const Index& index) {
  Encoder out;
  put_bound(out, index.tolerance.atol);
  put_bound(out, index.tolerance.rtol);
  encode(out, index.grid);
  out.attributes(index.attributes);
  out.number(index.shards.size());
  for (std::size_t shard = 0; shard < index.shards.size(); ++shard) {
    const bool is_of_store = !index.shards[shard].series.name.empty();
    out.number(is_of_store ? 1 : 0);
    if (is_of_store) encode(out, index.shards[shard]);
    put_range(out, index.tables[shard]);
  }
  Encoder whole;
  whole.raw(seal_envelope(index_magic, out.bytes()));
  whole.fixed64(whole.bytes().size());
  whole.raw(bytes_of(trailer_magic));
  return std::move(whole).bytes();
}

Result<Index> read_index(ObjectReader& file, std::string_view path) {
  PERDURE_ASSIGN(const Range range, find_index(file, path));
  PERDURE_ASSIGN(const Bytes bytes, read_range(file, range));
  PERDURE_ASSIGN(const ByteView payload, open_envelope(index_magic, bytes, path));
  Decoder in(payload);
  Index index{{get_bound(in), get_bound(in)}, decode_grid(in), in.attributes()};
  index.offset = range.offset;
  for (std::size_t left = in.count(3); left > 0 && in.ok(); --left) {
    index.shards.push_back(in.number(1) == 1 ? decode_shard_id(in)
                                             : ShardId{.write = {.ranks = 1}});
    index.tables.push_back(get_range(in, range.offset, most_table_bytes));
  }
  if (!in.finished()) return damage(path, "its index contradicts itself");
  return index;
}

}  // namespace perdure::print_layout
