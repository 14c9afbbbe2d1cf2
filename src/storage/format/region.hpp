#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "storage/format/encoding.hpp"

namespace perdure {

/// The numbers are stored, and are those of the C API.
enum class ElementType : std::uint8_t {
  opaque = 0,  ///< Only the element's size is known.
  boolean = 1,
  int8 = 2,
  int16 = 3,
  int32 = 4,
  int64 = 5,
  uint8 = 6,
  uint16 = 7,
  uint32 = 8,
  uint64 = 9,
  float16 = 10,
  bfloat16 = 11,
  float32 = 12,
  float64 = 13,
  complex64 = 14,
  complex128 = 15,
};

inline constexpr ElementType last_element_type = ElementType::complex128;

/// "float64"
std::string_view name_of(ElementType type);
/// 0 for `opaque`.
std::uint64_t size_of(ElementType type);

enum class RegionKind : std::uint8_t {
  array = 0,
  serialized = 1,  ///< Bytes that only the application's deserializer understands.
  file = 2,        ///< The contents of a file that the application wrote.
};

/// How the ranks' regions of one name belong together. The numbers are stored, and are those of
/// the C API.
enum class Distribution : std::uint8_t {
  per_rank = 0,
  replicated = 1,  ///< The same on all ranks, and only in rank 0's shard.
  list = 2,        ///< Joined along the first dimension, in the order of the ranks.
};

using Extents = std::vector<std::uint64_t>;

inline constexpr std::size_t max_dimensions = 32;
inline constexpr std::size_t max_region_name = 4096;
/// Before a file's path in its region's name, so that no other region can take its place.
inline constexpr std::string_view file_prefix = "./";

/// What a region is, apart from its bytes. Arrays are in C order.
struct RegionInfo {
  std::string name;  ///< Any text, unique in its shard. It never becomes part of a path.
  RegionKind kind = RegionKind::array;
  ElementType type = ElementType::opaque;
  std::uint64_t element_size = 1;
  Extents shape;         ///< Empty for a scalar. The other kinds have one extent, in bytes.
  Extents global_shape;  ///< Empty unless this is a box in a global array.
  Extents offset;        ///< Where that box starts.
  Attributes attributes;
  /// How many of the cells of `shape` lie before and after the box. Both are empty if none do.
  Extents ghosts_before;
  Extents ghosts_after;
  Distribution distribution = Distribution::per_rank;

  bool is_box() const { return !global_shape.empty(); }
  bool has_ghosts() const { return !ghosts_before.empty(); }
  bool has_same_elements(const RegionInfo& other) const {
    return kind == other.kind && type == other.type && element_size == other.element_size;
  }
  /// Requires that check_region accepts it.
  std::uint64_t size_bytes() const;

  bool operator==(const RegionInfo&) const = default;
};

/// Refuses, naming the region, a bad name, a size that overflows, a type that disagrees with the
/// element size, a box that leaves its global array, and ghosts or a distribution that it can't
/// have.
Status check_region(const RegionInfo& region);

/// For people: "float64[512, 1024]".
std::string describe_shape(const RegionInfo& region);
/// The same, and then any box: "float64[512, 1024] at [512, 0] of [1024, 1024]".
std::string describe_layout(const RegionInfo& region);

void encode(Encoder& out, const RegionInfo& region);
/// Fails only for one that is too new; see `in` for anything else. `path` is for the message.
Result<RegionInfo> decode_region_info(Decoder& in, std::string_view path);

}  // namespace perdure
