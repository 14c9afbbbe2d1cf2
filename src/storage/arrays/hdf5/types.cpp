#include "storage/arrays/hdf5/types.hpp"

#include <array>
#include <bit>
#include <memory>

#include "storage/format/typing.hpp"

namespace perdure::arrays::hdf5 {
namespace {

constexpr int deepest_type = 16;

Id short_float(std::size_t exponent_bits) {
  const std::size_t fraction_bits = 15 - exponent_bits;
  Id type(H5Tcopy(H5T_IEEE_F32LE));
  H5Tset_fields(*type, 15, fraction_bits, exponent_bits, 0, fraction_bits);
  H5Tset_size(*type, 2);
  H5Tset_ebias(*type, (std::size_t{1} << (exponent_bits - 1)) - 1);
  return type;
}

Id little_endian_number(ElementType type) {
  if (type == ElementType::float16) return short_float(5);
  if (type == ElementType::bfloat16) return short_float(8);
  if (type == ElementType::float32) return Id(H5Tcopy(H5T_IEEE_F32LE));
  if (type == ElementType::float64) return Id(H5Tcopy(H5T_IEEE_F64LE));
  const std::array integers{H5T_STD_I8LE, H5T_STD_I16LE, H5T_STD_I32LE, H5T_STD_I64LE,
                            H5T_STD_U8LE, H5T_STD_U16LE, H5T_STD_U32LE, H5T_STD_U64LE};
  return Id(H5Tcopy(integers.at(static_cast<int>(type) - static_cast<int>(ElementType::int8))));
}

std::string member_name(hid_t type, unsigned index) {
  const std::unique_ptr<char, herr_t (*)(void*)> name(H5Tget_member_name(type, index),
                                                      H5free_memory);
  return name ? name.get() : "";
}

std::optional<H5T_order_t> order_as(hid_t stored, ElementType type) {
  for (const H5T_order_t order : {H5T_ORDER_LE, H5T_ORDER_BE}) {
    if (H5Tequal(stored, *type_for(type, order)) > 0) return order;
  }
  return std::nullopt;
}

Column column_as(hid_t stored, ElementType type) {
  return {.type = type, .memory_type = type_for(type), .plain_order = order_as(stored, type)};
}

Column integer_column(hid_t stored) {
  const std::size_t size = H5Tget_size(stored);
  if (size == 0 || size > 8) return {.foreign = fmt::format("integers of {} bytes", size)};
  const bool is_bits = H5Tget_class(stored) == H5T_BITFIELD;
  const bool is_signed = !is_bits && H5Tget_sign(stored) == H5T_SGN_2;
  const auto step = static_cast<int>(std::bit_width(size - 1));
  const auto narrowest = static_cast<int>(is_signed ? ElementType::int8 : ElementType::uint8);
  Column column = column_as(stored, static_cast<ElementType>(narrowest + step));
  if (is_bits) {
    const std::array fields{H5T_STD_B8LE, H5T_STD_B16LE, H5T_STD_B32LE, H5T_STD_B64LE};
    column.memory_type = Id(H5Tcopy(fields.at(step)));
  }
  return column;
}

Column float_column(hid_t stored) {
  for (const ElementType type :
       {ElementType::float64, ElementType::float32, ElementType::float16, ElementType::bfloat16}) {
    if (order_as(stored, type)) return column_as(stored, type);
  }
  std::size_t exponent_bits = 0;
  std::size_t fraction_bits = 0;
  if (H5Tget_fields(stored, nullptr, nullptr, &exponent_bits, nullptr, &fraction_bits) >= 0 &&
      exponent_bits <= 11 && fraction_bits <= 52) {
    return column_as(stored, ElementType::float64);
  }
  return {.foreign = fmt::format("floats of {} bytes", H5Tget_size(stored))};
}

Column enum_column(hid_t stored) {
  Column column = integer_column(*Id(H5Tget_super(stored)));
  const auto has = [&](const char* name, std::uint8_t expected) {
    std::uint8_t value = 0;
    return H5Tenum_valueof(stored, name, &value) >= 0 && value == expected;
  };
  if (H5Tget_size(stored) == 1 && H5Tget_nmembers(stored) == 2 && has("FALSE", 0) &&
      has("TRUE", 1)) {
    column.type = ElementType::boolean;
  }
  return column;
}

std::optional<Column> complex_column(hid_t stored) {
  if (H5Tget_nmembers(stored) != 2 || member_name(stored, 0) != "r" ||
      member_name(stored, 1) != "i") {
    return std::nullopt;
  }
  const auto are_both = [&](ElementType part) {
    return order_as(*Id(H5Tget_member_type(stored, 0)), part) &&
           order_as(*Id(H5Tget_member_type(stored, 1)), part);
  };
  if (are_both(ElementType::float32)) return column_as(stored, ElementType::complex64);
  if (are_both(ElementType::float64)) return column_as(stored, ElementType::complex128);
  return std::nullopt;
}

Column single_column(hid_t stored) {
  switch (H5Tget_class(stored)) {
    case H5T_INTEGER:
    case H5T_BITFIELD:
      return integer_column(stored);
    case H5T_FLOAT:
      return float_column(stored);
    case H5T_ENUM:
      return enum_column(stored);
    case H5T_STRING:
      return {.foreign = "strings"};
    case H5T_REFERENCE:
      return {.foreign = "references"};
    case H5T_VLEN:
      return {.foreign = "sequences of varying length"};
    case H5T_OPAQUE:
      return {.foreign = "HDF5's opaque type"};
    default:
      return {.foreign = "a type of HDF5 that isn't read"};
  }
}

std::vector<Column> nested_columns(hid_t stored, int depth);

std::vector<Column> member_columns(hid_t stored, int depth) {
  std::vector<Column> columns;
  for (int index = 0; index < H5Tget_nmembers(stored); ++index) {
    const std::string name = member_name(stored, index);
    for (Column& column : nested_columns(*Id(H5Tget_member_type(stored, index)), depth + 1)) {
      column.suffix.insert(0, '.' + name);
      column.plain_order.reset();
      if (column.foreign.empty()) {
        Id alone(H5Tcreate(H5T_COMPOUND, H5Tget_size(*column.memory_type)));
        H5Tinsert(*alone, name.c_str(), 0, *column.memory_type);
        column.memory_type = std::move(alone);
      }
      columns.push_back(std::move(column));
    }
  }
  return columns;
}

std::vector<Column> array_columns(hid_t stored, int depth) {
  std::vector<hsize_t> extents(std::max(0, H5Tget_array_ndims(stored)));
  H5Tget_array_dims2(stored, extents.data());
  std::vector<Column> columns = nested_columns(*Id(H5Tget_super(stored)), depth + 1);
  for (Column& column : columns) {
    if (!column.foreign.empty()) continue;
    column.inner_shape.insert(column.inner_shape.begin(), extents.begin(), extents.end());
    column.memory_type = Id(H5Tarray_create2(
        *column.memory_type, static_cast<unsigned>(extents.size()), extents.data()));
  }
  return columns;
}

std::vector<Column> nested_columns(hid_t stored, int depth) {
  const H5T_class_t kind = depth < deepest_type ? H5Tget_class(stored) : H5T_NO_CLASS;
  if (kind == H5T_ARRAY) return array_columns(stored, depth);
  std::vector<Column> columns;
  if (kind == H5T_COMPOUND) {
    if (std::optional<Column> complex = complex_column(stored)) {
      columns.push_back(*std::move(complex));
    } else {
      columns = member_columns(stored, depth);
    }
  }
  if (columns.empty()) columns.push_back(single_column(stored));
  return columns;
}

}  // namespace

Id type_for(ElementType type, H5T_order_t order) {
  if (type == ElementType::boolean) {
    Id truth(H5Tenum_create(H5T_STD_I8LE));
    for (const std::int8_t value : {0, 1}) {
      H5Tenum_insert(*truth, value == 0 ? "FALSE" : "TRUE", &value);
    }
    return truth;
  }
  if (is_complex(type)) {
    const Id part = type_for(
        type == ElementType::complex64 ? ElementType::float32 : ElementType::float64, order);
    Id pair(H5Tcreate(H5T_COMPOUND, size_of(type)));
    H5Tinsert(*pair, "r", 0, *part);
    H5Tinsert(*pair, "i", size_of(type) / 2, *part);
    return pair;
  }
  Id number = little_endian_number(type);
  H5Tset_order(*number, order);
  return number;
}

std::vector<Column> columns_of(hid_t type) { return nested_columns(type, 0); }

}  // namespace perdure::arrays::hdf5
