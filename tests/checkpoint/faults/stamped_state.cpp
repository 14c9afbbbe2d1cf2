#include "stamped_state.hpp"

#include <array>

#include "support/same_bytes.hpp"
#include "support/sandbox.hpp"

namespace perdure {
namespace {

/// With shared chunks: one that never changes, one that changes at every third write, one at every
/// other, and the rest at each. So packs are deleted, kept as they are, and repacked more than
/// once.
constexpr std::array<std::size_t, 8> periods{SIZE_MAX, 3, 2, 1, 1, 1, 1, 1};

std::size_t grids_in(const Layout& layout) { return layout.shares_chunks ? periods.size() : 1; }

Bytes grid_of(std::size_t grid, std::size_t stamp, std::uint32_t rank, const Layout& layout) {
  const std::uint64_t changes = layout.shares_chunks ? stamp / periods.at(grid) : stamp;
  return seeded_bytes(layout.shard_bytes / grids_in(layout), changes << 32 | grid << 16 | rank);
}

RegionData region_of(std::string name, Bytes bytes) {
  const auto owner = std::make_shared<const Bytes>(std::move(bytes));
  const RegionInfo info{.name = std::move(name), .shape = {owner->size()}};
  return {std::make_shared<const RegionInfo>(info), owner->data(), owner};
}

Status read_region(ShardReader& reader, std::string_view name, MutableBytes into) {
  const ShardReader::Target target{reader.find_region(name), into.data()};
  if (target.region == nullptr || target.region->info->size_bytes() != into.size()) {
    return make_error(ErrorKind::internal, "region {} is missing, or has changed its size", name);
  }
  return reader.read({&target, 1});
}

}  // namespace

std::vector<RegionData> stamped_state(std::size_t stamp, std::uint32_t rank, const Layout& layout) {
  const ByteView number = std::as_bytes(std::span(&stamp, 1));
  std::vector<RegionData> regions{region_of("stamp", Bytes(number.begin(), number.end()))};
  for (std::size_t grid = 0; grid < grids_in(layout); ++grid) {
    regions.push_back(region_of(fmt::format("grid{}", grid), grid_of(grid, stamp, rank, layout)));
  }
  return regions;
}

Result<std::size_t> read_stamp(ShardReader& reader, std::uint32_t rank, const Layout& layout) {
  std::size_t stamp = 0;
  PERDURE_TRY(read_region(reader, "stamp", std::as_writable_bytes(std::span(&stamp, 1))));
  Bytes bytes(layout.shard_bytes / grids_in(layout));
  for (std::size_t grid = 0; grid < grids_in(layout); ++grid) {
    PERDURE_TRY(read_region(reader, fmt::format("grid{}", grid), bytes));
    if (same_bytes(bytes, grid_of(grid, stamp, rank, layout))) continue;
    return make_error(ErrorKind::internal, "rank {} got bytes that it never wrote", rank);
  }
  return stamp;
}

}  // namespace perdure
