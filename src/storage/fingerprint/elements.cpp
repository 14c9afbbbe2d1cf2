#include "storage/fingerprint/elements.hpp"

#include <bit>
#include <cstring>

#include "kernels/floats.hpp"
#include "storage/format/typing.hpp"

namespace perdure {
namespace {

template <class T>
WideInteger load_integer(const std::byte* elements, std::size_t index) {
  T value;
  std::memcpy(&value, elements + index * sizeof(T), sizeof(T));
  return value;
}

}  // namespace

std::size_t floats_in(ElementType type) { return is_complex(type) ? 2 : is_float(type) ? 1 : 0; }

const double* as_doubles(ElementType type, const std::byte* floats, std::size_t count,
                         double* buffer) {
  if (type == ElementType::float64 || type == ElementType::complex128) {
    if (std::bit_cast<std::uintptr_t>(floats) % alignof(double) == 0) {
      return reinterpret_cast<const double*>(floats);
    }
    std::memcpy(buffer, floats, count * sizeof(double));
  } else if (type == ElementType::float16) {
    widen_floats(buffer, floats, FloatWidth::half, count);
  } else if (type == ElementType::bfloat16) {
    widen_floats(buffer, floats, FloatWidth::brain, count);
  } else {
    widen_floats(buffer, floats, FloatWidth::single, count);
  }
  return buffer;
}

WideInteger integer_at(ElementType type, const std::byte* elements, std::size_t index) {
  switch (type) {
    case ElementType::boolean:
      return elements[index] == std::byte{0} ? 0 : 1;
    case ElementType::int8:
      return load_integer<std::int8_t>(elements, index);
    case ElementType::int16:
      return load_integer<std::int16_t>(elements, index);
    case ElementType::int32:
      return load_integer<std::int32_t>(elements, index);
    case ElementType::int64:
      return load_integer<std::int64_t>(elements, index);
    case ElementType::uint16:
      return load_integer<std::uint16_t>(elements, index);
    case ElementType::uint32:
      return load_integer<std::uint32_t>(elements, index);
    case ElementType::uint64:
      return load_integer<std::uint64_t>(elements, index);
    default:
      return load_integer<std::uint8_t>(elements, index);
  }
}

}  // namespace perdure
