#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace perdure::cli {

/// A JSON value to be printed, so that only json.cpp compiles nlohmann-json.
class Json {
 public:
  using Array = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;  ///< Printed in this order.
  using Value = std::variant<std::nullptr_t, bool, std::uint64_t, std::int64_t, double, std::string,
                             Array, Object>;

  Json() = default;
  Json(bool value) : value_(value) {}
  Json(std::uint32_t value) : value_(std::uint64_t{value}) {}
  Json(std::uint64_t value) : value_(value) {}
  Json(std::int64_t value) : value_(value) {}
  Json(double value) : value_(value) {}
  Json(const char* value) : value_(std::string(value)) {}
  Json(std::string_view value) : value_(std::string(value)) {}
  Json(std::string value) : value_(std::move(value)) {}
  Json(Array value) : value_(std::move(value)) {}
  Json(Object value) : value_(std::move(value)) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  const Value& value() const { return value_; }

 private:
  Value value_;
};

template <class Range>
Json::Array json_array(const Range& items) {
  return Json::Array(items.begin(), items.end());
}

template <class Range, class Convert>
Json::Array json_array(const Range& items, Convert convert) {
  Json::Array array;
  array.reserve(items.size());
  for (const auto& item : items) array.emplace_back(convert(item));
  return array;
}

/// To standard output. Bytes that aren't UTF-8 become U+FFFD.
void print_json(const Json::Object& document);

}  // namespace perdure::cli
