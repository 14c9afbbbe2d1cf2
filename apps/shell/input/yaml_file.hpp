#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/result.hpp"

namespace perdure::cli {

/// A value in a YAML file. All scalars are text. Errors start with the file, the line and the key.
struct YamlValue {
  enum class Type : std::uint8_t { null, text, list, map };

  Type type = Type::null;
  std::string place;
  std::string key;  ///< Under which it, or its list, stands.
  std::string text;
  std::vector<YamlValue> children;

  bool is_map() const { return type == Type::map; }
  Error fault(std::string_view what) const;

  /// That it is a map with no other keys, and has the first `required` of these.
  Status check_keys(std::initializer_list<std::string_view> keys, std::size_t required = 0) const;
  /// Null if it is missing or empty.
  const YamlValue* find(std::string_view name) const;
  /// Those of a map that may be missing.
  Result<std::span<const YamlValue>> entries_of(std::string_view name) const;
  /// Anything but a list counts as a list of one.
  std::span<const YamlValue> as_list() const;
  std::span<const YamlValue> list_of(std::string_view name) const;

  template <class Parse>
  auto parsed(Parse parse) const -> decltype(parse(text)) {
    if (type != Type::text) return fault("it takes one value");
    auto value = parse(text);
    if (!value.ok()) return fault(value.error().message);
    return value;
  }
};

/// One document of up to 1 MiB, with aliases and merge keys, and no key twice.
Result<YamlValue> read_yaml(const std::string& path);

}  // namespace perdure::cli
