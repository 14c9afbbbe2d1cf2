#pragma once

// Python's arrays, as regions.

#include <nanobind/ndarray.h>

#include <vector>

#include "checkpoint/client/session.hpp"
#include "errors.hpp"

namespace perdure::python {

/// What DLPack or the buffer protocol says of an object, which it keeps alive.
struct Memory {
  nb::ndarray<nb::ro> array;
};

/// A description, and contiguous memory of that size.
struct Region {
  RegionData data;
  Memory owner;

  std::byte* buffer() const { return const_cast<std::byte*>(data.bytes); }
};

/// `regions` must outlive the result.
std::vector<RegionData> data_of(const nb::list& regions);

/// The fields of a leaf, as perdure._arrays has them.
nb::dict describe(const RegionInfo& info);
/// A flat numpy array of bytes, which shares them.
nb::object numpy_of(std::shared_ptr<std::byte> bytes, std::uint64_t size);

nb::bytes python_bytes(ByteView bytes);
ByteView view_of(const nb::bytes& bytes);

}  // namespace perdure::python
