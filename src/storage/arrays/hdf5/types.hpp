#pragma once

// Between HDF5's types and ours, with h5py's conventions for bool, complex and float16.

#include <optional>
#include <string>
#include <vector>

#include "storage/arrays/hdf5/library.hpp"

namespace perdure::arrays::hdf5 {

/// Not for `opaque`.
Id type_for(ElementType type, H5T_order_t order = H5T_ORDER_LE);

/// The part of a dataset's elements that makes one array: all, or one member of a compound.
struct Column {
  std::string suffix;   ///< For the dataset's name: ".member", or nothing.
  std::string foreign;  ///< What it is, if the rest doesn't apply.
  ElementType type = ElementType::opaque;
  Extents inner_shape;  ///< Of an element that is an array itself.
  Id memory_type;       ///< Has the library read this part alone, little-endian.
  /// Set if the stored elements are nothing but cells of `type`, in this byte order.
  std::optional<H5T_order_t> plain_order;
};

std::vector<Column> columns_of(hid_t type);

}  // namespace perdure::arrays::hdf5
