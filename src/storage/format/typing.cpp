#include "storage/format/typing.hpp"

#include <array>

#include "base/text.hpp"

namespace perdure {
namespace {

struct TypeAlias {
  std::string_view word;
  ElementType type;
};

constexpr auto type_aliases = std::to_array<TypeAlias>({
    {"bool", ElementType::boolean},
    {"i8", ElementType::int8},
    {"i16", ElementType::int16},
    {"i32", ElementType::int32},
    {"i64", ElementType::int64},
    {"u8", ElementType::uint8},
    {"u16", ElementType::uint16},
    {"u32", ElementType::uint32},
    {"u64", ElementType::uint64},
    {"f16", ElementType::float16},
    {"bf16", ElementType::bfloat16},
    {"f32", ElementType::float32},
    {"f64", ElementType::float64},
    {"c64", ElementType::complex64},
    {"c128", ElementType::complex128},
    {"double", ElementType::float64},
});

/// An attribute of a region that was given its type: the size of its elements before that.
constexpr const char* untyped_size_key = "untyped_size";

/// Undoes give_type, except that bytes which were laid in one row stay so.
RegionInfo without_given_type(RegionInfo region) {
  const auto noted = region.attributes.extract(untyped_size_key);
  const std::uint64_t size = whole_number<std::uint64_t>(noted.mapped()).value_or(0);
  if (!region.shape.empty() && size > region.element_size &&
      size == region.shape.back() * region.element_size) {
    for (Extents* extents : {&region.shape, &region.global_shape, &region.offset,
                             &region.ghosts_before, &region.ghosts_after}) {
      if (!extents->empty()) extents->pop_back();
    }
    region.element_size = size;
  } else if (size != region.element_size && !region.is_box() && !region.has_ghosts()) {
    region.shape = {region.size_bytes()};
    region.element_size = 1;
  }
  region.type = ElementType::opaque;
  return region;
}

/// Whether it could be given the type.
bool give_type(RegionInfo& region, ElementType type, bool is_named) {
  const std::uint64_t size = size_of(type);
  if (region.element_size % size == 0 && region.element_size > size) {
    if (region.shape.size() == max_dimensions) return false;
    const std::uint64_t members = region.element_size / size;
    region.shape.push_back(members);
    if (region.is_box()) {
      region.global_shape.push_back(members);
      region.offset.push_back(0);
    }
    if (region.has_ghosts()) {
      region.ghosts_before.push_back(0);
      region.ghosts_after.push_back(0);
    }
  } else if (region.element_size != size) {
    if (region.is_box() || region.has_ghosts() || region.size_bytes() % size != 0 ||
        (!is_named && region.element_size != 1)) {
      return false;
    }
    region.shape = {region.size_bytes() / size};
  }
  region.attributes[untyped_size_key] = std::to_string(region.element_size);
  region.kind = RegionKind::array;
  region.type = type;
  region.element_size = size;
  return true;
}

}  // namespace

Result<ElementType> parse_element_type(std::string_view text) {
  const std::string word = lower_case(trimmed(text));
  for (auto number = static_cast<int>(last_element_type); number > 0; --number) {
    if (name_of(static_cast<ElementType>(number)) == word) return static_cast<ElementType>(number);
  }
  for (const TypeAlias& alias : type_aliases) {
    if (alias.word == word) return alias.type;
  }
  return make_error(ErrorKind::invalid_argument,
                    "{} is not a type; use float16, bfloat16, float32, float64, complex64, "
                    "complex128, int8 to int64, uint8 to uint64, or bool",
                    in_quotes(text));
}

bool is_float(ElementType type) {
  return type >= ElementType::float16 && type <= ElementType::float64;
}

bool is_complex(ElementType type) {
  return type == ElementType::complex64 || type == ElementType::complex128;
}

bool is_integer(ElementType type) {
  return type >= ElementType::int8 && type <= ElementType::uint64;
}

Status Typing::add(std::string_view text) {
  for (const std::string_view item : split(text, ',')) {
    if (trimmed(item).empty()) continue;
    const std::size_t sign = item.rfind('=');
    if (sign == std::string_view::npos) {
      PERDURE_ASSIGN(usual, parse_element_type(item));
    } else {
      PERDURE_ASSIGN(by_region[std::string(trimmed(item.substr(0, sign)))],
                     parse_element_type(item.substr(sign + 1)));
    }
  }
  return {};
}

bool has_given_type(const RegionInfo& region) {
  return region.attributes.contains(untyped_size_key);
}

Result<RegionInfo> Typing::apply(RegionInfo region) const {
  if (has_given_type(region)) {
    PERDURE_ASSIGN(RegionInfo anew, apply(without_given_type(region)));
    if (anew.type != ElementType::opaque && anew.type != region.type) return anew;
  }
  if (region.type != ElementType::opaque) return region;
  const auto named = by_region.find(region.name);
  if (named == by_region.end()) {
    if (usual && region.kind == RegionKind::array) give_type(region, *usual, /*is_named=*/false);
  } else if (!give_type(region, named->second, /*is_named=*/true)) {
    return make_error(ErrorKind::mismatch, "region {} is {}, which can't be read as {}",
                      in_quotes(region.name), describe_layout(region), name_of(named->second));
  }
  return region;
}

}  // namespace perdure
