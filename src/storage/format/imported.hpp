#pragma once

#include <string_view>

#include "storage/format/encoding.hpp"

namespace perdure {

/// The attribute of a manifest, and of each of its arrays, that was made from another library's
/// files. It names the library. Such an array is bytes, since only its size is known.
inline constexpr std::string_view imported_attribute = "imported";

inline bool is_imported(const Attributes& attributes) {
  return attributes.contains(imported_attribute);
}

}  // namespace perdure
