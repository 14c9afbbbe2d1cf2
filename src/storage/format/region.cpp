#include "storage/format/region.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "storage/format/box.hpp"
#include "storage/format/envelope.hpp"

namespace perdure {
namespace {

struct TypeFacts {
  std::string_view name;
  std::uint64_t size;
};

constexpr std::array<TypeFacts, static_cast<std::size_t>(last_element_type) + 1> types{{
    {"opaque", 0},
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
    {"complex64", 8},
    {"complex128", 16},
}};

/// A region's stored form is its kind, plus multiples of these.
constexpr std::uint64_t form_per_distribution = 16;
constexpr std::uint64_t form_with_ghosts = 64;

void encode(Encoder& out, const Extents& extents) {
  out.number(extents.size());
  for (const std::uint64_t extent : extents) out.number(extent);
}

Extents decode_extents(Decoder& in) {
  Extents extents(in.number(max_dimensions));
  for (std::uint64_t& extent : extents) extent = in.number();
  return extents;
}

bool size_fits(const RegionInfo& region) {
  if (std::find(region.shape.begin(), region.shape.end(), 0) != region.shape.end()) return true;
  std::uint64_t size = region.element_size;
  for (const std::uint64_t extent : region.shape) {
    if (__builtin_mul_overflow(size, extent, &size)) return false;
  }
  return size <= INT64_MAX;
}

std::string problem_with_ghosts(const RegionInfo& region) {
  if (region.ghosts_before.empty() && region.ghosts_after.empty()) return "";
  if (!region.is_box()) return "only a box in a global array can have ghost cells";
  if (region.ghosts_before.size() != region.shape.size() ||
      region.ghosts_after.size() != region.shape.size()) {
    return "it needs a number of ghost cells for each dimension";
  }
  for (std::size_t axis = 0; axis < region.shape.size(); ++axis) {
    const std::uint64_t before = region.ghosts_before[axis];
    if (before > region.shape[axis] || region.ghosts_after[axis] > region.shape[axis] - before) {
      return fmt::format(
          "in dimension {}, {} and {} ghost cells don't fit in its extent of {}, which includes "
          "them",
          axis, before, region.ghosts_after[axis], region.shape[axis]);
    }
  }
  return "";
}

std::string problem_with_distribution(const RegionInfo& region) {
  if (region.distribution == Distribution::replicated && region.is_box()) {
    return "a replicated region can't be a box in a global array";
  }
  if (region.distribution == Distribution::list &&
      (region.kind != RegionKind::array || region.shape.empty())) {
    return "a list must be an array of at least one dimension";
  }
  return "";
}

std::string problem_with_box(const RegionInfo& region) {
  if (region.global_shape.empty() && region.offset.empty()) return "";
  if (region.global_shape.size() != region.shape.size() ||
      region.offset.size() != region.shape.size()) {
    return fmt::format("its shape has {} dimensions, its global shape {} and its offset {}",
                       region.shape.size(), region.global_shape.size(), region.offset.size());
  }
  const Box box = box_of(region);
  for (std::size_t axis = 0; axis < region.shape.size(); ++axis) {
    const std::uint64_t whole = region.global_shape[axis];
    if (box.shape[axis] > whole || region.offset[axis] > whole - box.shape[axis]) {
      return fmt::format("in dimension {}, {} elements at offset {} leave the global extent of {}",
                         axis, box.shape[axis], region.offset[axis], whole);
    }
  }
  return "";
}

std::string problem_with(const RegionInfo& region) {
  if (region.name.empty() || region.name.size() > max_region_name) {
    return fmt::format("its name must have 1 to {} bytes", max_region_name);
  }
  if (region.kind != RegionKind::file && region.name.starts_with(file_prefix)) {
    return "only a file's name may start with \"./\"";
  }
  if (region.type > last_element_type) return "its element type is unknown";
  if (region.type != ElementType::opaque && region.element_size != size_of(region.type)) {
    return fmt::format("{} has {} bytes an element, not {}", name_of(region.type),
                       size_of(region.type), region.element_size);
  }
  if (region.shape.size() > max_dimensions) {
    return fmt::format("it has more than {} dimensions", max_dimensions);
  }
  if (!size_fits(region)) return "its size overflows";
  std::string problem = problem_with_distribution(region);
  if (problem.empty()) problem = problem_with_ghosts(region);
  return problem.empty() ? problem_with_box(region) : problem;
}

}  // namespace

std::string_view name_of(ElementType type) { return types.at(static_cast<std::size_t>(type)).name; }

std::uint64_t size_of(ElementType type) { return types.at(static_cast<std::size_t>(type)).size; }

std::uint64_t RegionInfo::size_bytes() const {
  std::uint64_t size = element_size;
  for (const std::uint64_t extent : shape) size *= extent;
  return size;
}

Status check_region(const RegionInfo& region) {
  const std::string problem = problem_with(region);
  if (problem.empty()) return {};
  return make_error(ErrorKind::invalid_argument, "region \"{}\" is invalid: {}",
                    region.name.substr(0, 200), problem);
}

std::string describe_shape(const RegionInfo& region) {
  std::string text(name_of(region.type));
  if (region.kind != RegionKind::array) {
    text = region.kind == RegionKind::file ? "file" : "serialized";
  } else if (region.type == ElementType::opaque) {
    text += fmt::format("({})", region.element_size);
  }
  for (std::size_t axis = 0; axis < region.shape.size(); ++axis) {
    text += fmt::format("{}{}", axis == 0 ? "[" : ", ", region.shape[axis]);
  }
  return region.shape.empty() ? text : text + ']';
}

std::string describe_layout(const RegionInfo& region) {
  std::string text = describe_shape(region);
  if (region.has_ghosts()) {
    text += fmt::format(" less ghosts [{}] and [{}]", fmt::join(region.ghosts_before, ", "),
                        fmt::join(region.ghosts_after, ", "));
  }
  if (!region.is_box()) return text;
  return fmt::format("{} at [{}] of [{}]", text, fmt::join(region.offset, ", "),
                     fmt::join(region.global_shape, ", "));
}

void encode(Encoder& out, const RegionInfo& region) {
  out.text(region.name);
  out.number(static_cast<std::uint64_t>(region.kind) +
             static_cast<std::uint64_t>(region.distribution) * form_per_distribution +
             (region.has_ghosts() ? form_with_ghosts : 0));
  out.number(static_cast<std::uint64_t>(region.type));
  out.number(region.element_size);
  encode(out, region.shape);
  encode(out, region.global_shape);
  encode(out, region.offset);
  if (region.has_ghosts()) {
    encode(out, region.ghosts_before);
    encode(out, region.ghosts_after);
  }
  out.attributes(region.attributes);
}

Result<RegionInfo> decode_region_info(Decoder& in, std::string_view path) {
  RegionInfo region{in.text()};
  const std::uint64_t form = in.number();
  region.kind = static_cast<RegionKind>(form % form_per_distribution);
  region.distribution = static_cast<Distribution>(form % form_with_ghosts / form_per_distribution);
  region.type = static_cast<ElementType>(in.number(UINT8_MAX));
  if (form >= 2 * form_with_ghosts || region.kind > RegionKind::file ||
      region.distribution > Distribution::list || region.type > last_element_type) {
    return too_new(path, "a kind of region");
  }
  region.element_size = in.number();
  region.shape = decode_extents(in);
  region.global_shape = decode_extents(in);
  region.offset = decode_extents(in);
  if (form >= form_with_ghosts) {
    region.ghosts_before = decode_extents(in);
    region.ghosts_after = decode_extents(in);
  }
  region.attributes = in.attributes();
  in.require(check_region(region).ok());
  return region;
}

}  // namespace perdure
