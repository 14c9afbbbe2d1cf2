#include "analysis/traces/darshan_layout.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/text.hpp"

namespace perdure {
namespace {

constexpr std::uint64_t darshan_magic = 6567223;
constexpr std::size_t darshan_magic_offset = 8;
constexpr std::size_t darshan_compression_offset = 16;

Result<int> darshan_format(std::string_view head) {
  const std::string_view version = head.substr(0, std::min<std::size_t>(head.find('\0'), 8));
  for (const int format : {300, 310, 320, 321, 341}) {
    if (version == fmt::format("3.{:02}", format % 100)) return format;
  }
  return make_error(
      ErrorKind::unsupported,
      "it is a Darshan log of format {}, and this Perdure reads 3.00, 3.10, 3.20, 3.21 and 3.41",
      in_quotes(version));
}

Result<Deflation> darshan_deflation(char method) {
  if (method == 0) return Deflation::zlib;
  if (method == 2) return Deflation::none;
  if (method != 1) return Error{ErrorKind::damaged, "its header names no known compression"};
  return Error{ErrorKind::unsupported,
               "it is compressed with bzip2; `darshan-convert LOG NEW` rewrites it with zlib"};
}

/// The offsets of `count` values from `end` on, which is then moved past them.
std::vector<std::size_t> lay_out_counters(std::size_t& end, int count,
                                          const std::vector<int>& lacking) {
  std::vector<std::size_t> offsets;
  for (int i = 0; i < count; ++i) {
    const bool lacks = std::find(lacking.begin(), lacking.end(), i) != lacking.end();
    offsets.push_back(lacks ? 0 : end);
    if (!lacks) end += 8;
  }
  return offsets;
}

constexpr std::size_t darshan_record_base = 16;

DarshanRecordLayout posix_record_layout(std::uint32_t version) {
  DarshanRecordLayout layout;
  layout.tallies = {
      {Effect::open, {0}, -1, -1, 10, 0, 4}, {Effect::stat, {6}, -1, -1, 10, 0, 7},
      {Effect::seek, {5}, -1, -1, 10, 0, 7}, {Effect::read, {3}, 14, 16, 8, 1, 5},
      {Effect::write, {4}, 15, 17, 9, 2, 6}, {Effect::sync, {8, 9}, -1, -1, 9, 0, 7},
  };
  layout.size = darshan_record_base;
  layout.counters = lay_out_counters(
      layout.size, 69, version < 4 ? std::vector{1, 2, 10, 11, 12} : std::vector<int>{});
  if (version == 1) {
    constexpr std::size_t stream_counters = 4 * sizeof(std::int64_t);
    layout.stream_opens = layout.counters[8];
    for (std::size_t& offset : layout.counters) {
      if (offset >= layout.stream_opens) offset += stream_counters;
    }
    layout.size += stream_counters;
  }
  layout.times =
      lay_out_counters(layout.size, 17, version < 3 ? std::vector{3, 4} : std::vector<int>{});
  return layout;
}

DarshanRecordLayout mpiio_record_layout(std::uint32_t version) {
  DarshanRecordLayout layout;
  layout.tallies = {
      {Effect::open, {0, 1}, -1, -1, 10, 0, 4},
      {Effect::read, {2, 4, 6, 8}, 14, -1, 8, 1, 5},
      {Effect::write, {3, 5, 7, 9}, 15, -1, 9, 2, 6},
      {Effect::sync, {10}, -1, -1, 9, 0, 7},
  };
  layout.size = darshan_record_base;
  layout.counters = lay_out_counters(layout.size, 51, {});
  layout.times =
      lay_out_counters(layout.size, 17, version < 3 ? std::vector{3, 4} : std::vector<int>{});
  return layout;
}

DarshanRecordLayout stdio_record_layout(std::uint32_t version) {
  DarshanRecordLayout layout;
  layout.tallies = {
      {Effect::open, {0}, -1, -1, 0, 3, 7}, {Effect::seek, {4}, -1, -1, 0, 3, 8},
      {Effect::read, {2}, 7, 8, 2, 6, 10},  {Effect::write, {3}, 6, 9, 1, 5, 9},
      {Effect::sync, {5}, -1, -1, 1, 3, 8},
  };
  layout.size = darshan_record_base;
  layout.counters =
      lay_out_counters(layout.size, 14, version < 2 ? std::vector{1} : std::vector<int>{});
  layout.times = lay_out_counters(layout.size, 15, {});
  return layout;
}

}  // namespace

std::uint32_t DarshanBytes::u32(std::size_t offset) const {
  std::uint32_t value = 0;
  std::memcpy(&value, bytes_.data() + offset, sizeof value);
  return swapped_ ? __builtin_bswap32(value) : value;
}

std::uint64_t DarshanBytes::u64(std::size_t offset) const {
  std::uint64_t value = 0;
  std::memcpy(&value, bytes_.data() + offset, sizeof value);
  return swapped_ ? __builtin_bswap64(value) : value;
}

double DarshanBytes::real(std::size_t offset) const { return std::bit_cast<double>(u64(offset)); }

const DarshanRegion& DarshanHeader::region(DarshanModule module) const {
  auto index = static_cast<std::size_t>(module);
  // 3.20 and 3.41 each put a new module before STDIO.
  if (module >= DarshanModule::stdio) index -= format < 320 ? 2 : format < 341 ? 1 : 0;
  return modules.at(index);
}

bool has_darshan_magic(std::string_view head) {
  if (head.size() < darshan_magic_offset + sizeof darshan_magic) return false;
  const std::uint64_t magic = DarshanBytes(head, false).u64(darshan_magic_offset);
  return magic == darshan_magic || magic == __builtin_bswap64(darshan_magic);
}

Result<DarshanHeader> parse_darshan_header(std::string_view head) {
  DarshanHeader header;
  PERDURE_ASSIGN(header.format, darshan_format(head));
  const bool wide = header.format >= 341;
  const std::size_t module_count = wide ? 64 : 16;
  const std::size_t maps = wide ? 32 : 24;
  const std::size_t versions = maps + 16 * (1 + module_count);
  const std::size_t size = versions + 4 * module_count;
  if (head.size() < size) return Error{ErrorKind::damaged, "it is cut off within its header"};

  header.swapped = DarshanBytes(head, false).u64(darshan_magic_offset) != darshan_magic;
  PERDURE_ASSIGN(header.deflation, darshan_deflation(head[darshan_compression_offset]));
  const DarshanBytes bytes(head, header.swapped);
  const std::uint64_t partial = wide ? bytes.u64(maps - 8) : bytes.u32(maps - 4);
  constexpr std::uint64_t largest_file = std::uint64_t{1} << 56;
  header.job = {size, largest_file};
  for (std::size_t i = 0; i <= module_count; ++i) {
    const FileRange range{bytes.u64(maps + 16 * i), bytes.u64(maps + 16 * i + 8)};
    if (range.size > 0) {
      if (range.offset < size || std::max(range.offset, range.size) > largest_file) {
        return Error{ErrorKind::damaged, "its header gives an impossible place for its records"};
      }
      header.job.size = std::min(header.job.size, range.offset - size);
    }
    if (i == 0) {
      header.names = range;
    } else {
      header.modules.push_back(
          {range, bytes.u32(versions + 4 * (i - 1)), (partial >> (i - 1) & 1) != 0});
    }
  }
  return header;
}

std::optional<DarshanRecordLayout> darshan_record_layout(DarshanModule module,
                                                         std::uint32_t version) {
  if (version == 0) return std::nullopt;
  if (module == DarshanModule::posix && version <= 4) return posix_record_layout(version);
  if (module == DarshanModule::mpiio && version <= 3) return mpiio_record_layout(version);
  if (module == DarshanModule::stdio && version <= 2) return stdio_record_layout(version);
  return std::nullopt;
}

std::optional<DxtLayout> dxt_layout(DarshanModule module, std::uint32_t version) {
  const bool posix = module == DarshanModule::dxt_posix;
  const std::uint32_t newest = posix ? 2 : 3;
  if (version == 0 || version > newest) return std::nullopt;
  return DxtLayout{.has_offsets = posix || version > 1, .has_threads = version == newest};
}

}  // namespace perdure
