#pragma once

// Types for regions that were stored without one, as VeloC's are.

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "storage/format/region.hpp"

namespace perdure {

/// Takes name_of's words, and short ones such as "f64" and "double". Never gives `opaque`.
Result<ElementType> parse_element_type(std::string_view text);

bool is_float(ElementType type);
bool is_complex(ElementType type);
bool is_integer(ElementType type);

/// What `--dtype` and the setting `dtype` say.
struct Typing {
  std::optional<ElementType> usual;
  std::map<std::string, ElementType, std::less<>> by_region;

  /// Adds a list such as "float64, 3=int32".
  Status add(std::string_view text);
  /// The region with its type, and the same bytes. One that has a type keeps it, and so does one
  /// whose elements are neither bytes nor made of `usual` ones. An error if a region is named and
  /// doesn't fit. A type that was only given to it gives way to one that fits and is given now.
  Result<RegionInfo> apply(RegionInfo region) const;
};

/// Whether its type came from a Typing, now or when its fingerprints were taken.
bool has_given_type(const RegionInfo& region);

}  // namespace perdure
