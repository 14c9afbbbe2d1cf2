#include "c/layout.hpp"

#include <algorithm>
#include <cstring>

#include "c/boundary.hpp"

namespace perdure {
namespace {

static_assert(static_cast<int>(last_element_type) == PERDURE_COMPLEX128);
static_assert(static_cast<int>(RegionKind::file) == PERDURE_KIND_FILE);
static_assert(static_cast<int>(Distribution::list) == PERDURE_LIST);

Error invalid(std::string_view name, std::string_view problem) {
  return make_error(ErrorKind::invalid_argument, "region \"{}\" is invalid: {}",
                    name.substr(0, 200), problem);
}

Extents copy_extents(const std::uint64_t* values, std::uint32_t count) {
  return values == nullptr ? Extents{} : Extents(values, values + count);
}

bool same_extents(const std::uint64_t* values, std::uint32_t count, const Extents& known) {
  if (values == nullptr) return known.empty();
  return std::ranges::equal(std::span(values, count), known);
}

/// Null stands for zeros, like an empty `known`.
bool same_ghosts(const std::uint64_t* values, std::uint32_t count, const Extents& known) {
  for (std::uint32_t axis = 0; axis < count; ++axis) {
    if ((values == nullptr ? 0 : values[axis]) != (known.empty() ? 0 : known[axis])) return false;
  }
  return true;
}

bool has_ghosts_of(const perdure_layout& layout, const RegionInfo& array) {
  return same_ghosts(layout.ghosts_before, layout.dimensions, array.ghosts_before) &&
         same_ghosts(layout.ghosts_after, layout.dimensions, array.ghosts_after);
}

bool has_negative(const Extents& extents) {
  return std::ranges::any_of(extents, [](std::uint64_t extent) { return extent > INT64_MAX; });
}

/// Requires a known type.
std::uint64_t element_size_of(const perdure_layout& layout) {
  if (layout.element_size != 0) return layout.element_size;
  return std::max<std::uint64_t>(size_of(static_cast<ElementType>(layout.type)), 1);
}

const std::uint64_t* pointer_to(const Extents& extents) {
  return extents.empty() ? nullptr : extents.data();
}

}  // namespace

Result<Distribution> distribution_of(std::string_view name, perdure_distribution number) {
  if (number >= 0 && number <= PERDURE_LIST) return static_cast<Distribution>(number);
  return invalid(name, fmt::format("{} is not a distribution", number));
}

Result<std::shared_ptr<const RegionInfo>> describe_array(std::string_view name,
                                                         const perdure_layout& layout) {
  if (layout.type < 0 || layout.type > static_cast<int>(last_element_type)) {
    return invalid(name, fmt::format("{} is not an element type", layout.type));
  }
  if (layout.dimensions > max_dimensions) {
    return invalid(name, fmt::format("it has more than {} dimensions", max_dimensions));
  }
  if (layout.dimensions > 0 && layout.shape == nullptr) return invalid(name, "its shape is null");

  auto array = std::make_shared<RegionInfo>();
  array->name = name;
  array->type = static_cast<ElementType>(layout.type);
  array->element_size = element_size_of(layout);
  array->shape = copy_extents(layout.shape, layout.dimensions);
  array->global_shape = copy_extents(layout.global_shape, layout.dimensions);
  array->offset = copy_extents(layout.offset, layout.dimensions);
  if (!has_ghosts_of(layout, *array)) {
    array->ghosts_before = copy_extents(layout.ghosts_before, layout.dimensions);
    array->ghosts_after = copy_extents(layout.ghosts_after, layout.dimensions);
    array->ghosts_before.resize(layout.dimensions);
    array->ghosts_after.resize(layout.dimensions);
  }
  PERDURE_ASSIGN(array->distribution, distribution_of(name, layout.distribution));
  if (array->distribution == Distribution::list && array->is_box()) {
    return invalid(name, "a list has no global shape or offset; choose_range picks its items");
  }
  if (has_negative(array->ghosts_before) || has_negative(array->ghosts_after)) {
    return invalid(name, "a number of ghost cells is negative");
  }
  if (has_negative(array->shape) || has_negative(array->global_shape) ||
      has_negative(array->offset)) {
    return invalid(name, "an extent or offset is negative");
  }
  PERDURE_TRY(check_region(*array));
  return array;
}

Result<std::shared_ptr<const RegionInfo>> describe_buffer(const char* name, const void* data,
                                                          std::size_t size,
                                                          const perdure_layout* layout) {
  PERDURE_TRY(require(name, "the region's name"));
  const std::uint64_t byte_count = size;
  const perdure_layout plain_bytes{sizeof(perdure_layout), PERDURE_OPAQUE, 1, 1, &byte_count};
  if (layout == nullptr) layout = &plain_bytes;
  PERDURE_TRY(check_struct(layout, "the perdure_layout"));
  PERDURE_ASSIGN(auto array, describe_array(name, *layout));
  PERDURE_TRY(check_buffer(*array, data, size));
  return array;
}

bool still_describes(const perdure_layout& layout, const RegionInfo& array) {
  return layout.type == static_cast<int>(array.type) && layout.dimensions == array.shape.size() &&
         element_size_of(layout) == array.element_size &&
         same_extents(layout.shape, layout.dimensions, array.shape) &&
         same_extents(layout.global_shape, layout.dimensions, array.global_shape) &&
         same_extents(layout.offset, layout.dimensions, array.offset) &&
         has_ghosts_of(layout, array) &&
         layout.distribution == static_cast<int>(array.distribution);
}

Status check_buffer(const RegionInfo& array, const void* data, std::size_t size) {
  if (size != array.size_bytes()) {
    return invalid(array.name, fmt::format("its buffer has {} bytes, but {} takes {}", size,
                                           describe_shape(array), array.size_bytes()));
  }
  if (data == nullptr && size > 0) return invalid(array.name, "its address is null");
  return {};
}

perdure_stored to_stored(const RegionInfo& region) {
  return {.struct_size = sizeof(perdure_stored),
          .name = region.name.c_str(),
          .kind = static_cast<perdure_kind>(region.kind),
          .type = static_cast<perdure_type>(region.type),
          .size = region.size_bytes(),
          .element_size = region.element_size,
          .dimensions = static_cast<std::uint32_t>(region.shape.size()),
          .shape = pointer_to(region.shape),
          .global_shape = pointer_to(region.global_shape),
          .offset = pointer_to(region.offset),
          .ghosts_before = pointer_to(region.ghosts_before),
          .ghosts_after = pointer_to(region.ghosts_after),
          .distribution = static_cast<perdure_distribution>(region.distribution)};
}

Status describe_into(perdure_stored* stored, const RegionInfo& region) {
  PERDURE_TRY(require(stored, "the perdure_stored"));
  const std::size_t size = stored->struct_size;
  PERDURE_TRY(check_struct_size(size, sizeof(perdure_stored), "the perdure_stored"));
  std::memset(stored, 0, size);
  *stored = to_stored(region);
  stored->struct_size = size;
  return {};
}

}  // namespace perdure
