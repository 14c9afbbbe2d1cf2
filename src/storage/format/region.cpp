#include "storage/format/region.hpp"

#include <algorithm>
#include <array>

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

bool size_fits(const RegionInfo& region) {
  if (std::find(region.shape.begin(), region.shape.end(), 0) != region.shape.end()) return true;
  std::uint64_t size = region.element_size;
  for (const std::uint64_t extent : region.shape) {
    if (__builtin_mul_overflow(size, extent, &size)) return false;
  }
  return size <= INT64_MAX;
}

std::string problem_with_box(const RegionInfo& region) {
  if (region.global_shape.empty() && region.offset.empty()) return "";
  if (region.global_shape.size() != region.shape.size() ||
      region.offset.size() != region.shape.size()) {
    return fmt::format("its shape has {} dimensions, its global shape {} and its offset {}",
                       region.shape.size(), region.global_shape.size(), region.offset.size());
  }
  for (std::size_t axis = 0; axis < region.shape.size(); ++axis) {
    const std::uint64_t whole = region.global_shape[axis];
    if (region.shape[axis] > whole || region.offset[axis] > whole - region.shape[axis]) {
      return fmt::format("in dimension {}, {} elements at offset {} leave the global extent of {}",
                         axis, region.shape[axis], region.offset[axis], whole);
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
  return problem_with_box(region);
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

}  // namespace perdure
