#include "checkpoint/elastic/fit.hpp"

#include <algorithm>

#include "storage/format/global_array.hpp"
#include "storage/format/imported.hpp"

namespace perdure {
namespace {

bool can_take_shape(const Wish& wish, const Extents& stored) {
  const Extents& shape = wish.info->shape;
  if (shape.size() != stored.size()) return false;
  const std::size_t fixed =
      wish.resizable ? std::min<std::size_t>(wish.fixed_dimensions, shape.size()) : shape.size();
  return std::ranges::equal(std::span(shape).last(fixed), std::span(stored).last(fixed));
}

/// An imported array has only a size, so it takes the type and shape of one that it can fill.
Result<SharedInfo> fit_imported(const Wish& wish, const RegionInfo& stored) {
  const RegionInfo& array = *wish.info;
  if (array.size_bytes() == stored.size_bytes()) return wish.info;
  if (!wish.resizable || array.is_box() || array.shape.size() != 1 ||
      stored.size_bytes() % array.element_size != 0) {
    return misfit(stored, array);
  }
  auto resized = std::make_shared<RegionInfo>(array);
  resized->shape = {stored.size_bytes() / array.element_size};
  return resized;
}

}  // namespace

Result<SharedInfo> fit_as_stored(const Wish& wish, const SharedInfo& stored) {
  const RegionInfo& wanted = *wish.info;
  if (stored == nullptr) {
    return make_error(ErrorKind::mismatch, "region \"{}\" is protected, but was not stored",
                      wanted.name);
  }
  if (wanted.kind != RegionKind::array) {
    if (stored->kind == wanted.kind) return stored;
  } else if (is_imported(stored->attributes)) {
    return fit_imported(wish, *stored);
  } else if (wanted.is_box() || stored->is_box()) {
    if (are_boxes_of_one_array(wanted, *stored) && box_of(wanted) == box_of(*stored)) {
      return wish.info;
    }
  } else if (wanted.has_same_elements(*stored) && can_take_shape(wish, stored->shape)) {
    return stored;
  }
  return misfit(*stored, wanted);
}

Error misfit(const RegionInfo& stored, const RegionInfo& wanted) {
  return make_error(ErrorKind::mismatch, "region \"{}\" is stored as {}, but protected {}",
                    wanted.name, describe_layout(stored),
                    wanted.kind == RegionKind::serialized ? "with a serializer"
                                                          : "as " + describe_layout(wanted));
}

}  // namespace perdure
