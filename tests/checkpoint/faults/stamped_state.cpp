#include "stamped_state.hpp"

#include "support/same_bytes.hpp"
#include "support/sandbox.hpp"

namespace perdure {
namespace {

Bytes grid_of(std::size_t stamp, std::uint32_t rank, std::size_t size) {
  return seeded_bytes(size, std::uint64_t{stamp} << 32 | rank);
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

std::vector<RegionData> stamped_state(std::size_t stamp, std::uint32_t rank, std::size_t size) {
  const ByteView number = std::as_bytes(std::span(&stamp, 1));
  return {region_of("stamp", Bytes(number.begin(), number.end())),
          region_of("grid", grid_of(stamp, rank, size))};
}

Result<std::size_t> read_stamp(ShardReader& reader, std::uint32_t rank, std::size_t size) {
  std::size_t stamp = 0;
  Bytes grid(size);
  PERDURE_TRY(read_region(reader, "stamp", std::as_writable_bytes(std::span(&stamp, 1))));
  PERDURE_TRY(read_region(reader, "grid", grid));
  if (same_bytes(grid, grid_of(stamp, rank, size))) return stamp;
  return make_error(ErrorKind::internal, "rank {} got bytes that it never wrote", rank);
}

}  // namespace perdure
