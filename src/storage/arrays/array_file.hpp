#pragma once

// Arrays in other programs' files: .npy, .npz, HDF5 or netCDF-4, safetensors, and raw bytes.

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/arrays/array.hpp"

namespace perdure {

enum class ArrayFormat : std::uint8_t { npy, npz, hdf5, safetensors, raw };

/// "hdf5"
std::string_view name_of(ArrayFormat format);
std::optional<ArrayFormat> format_by_extension(std::string_view path);

/// An array whose elements have no ElementType, such as strings or references.
struct ForeignArray {
  std::string name;
  std::string type;  ///< For people.
};

struct ArrayFile {
  ArrayFormat format = ArrayFormat::raw;
  /// Each keeps the file open. That of a .npy or raw file is named `only_array`, and one of HDF5 by
  /// its path without the first slash.
  std::vector<std::shared_ptr<Array>> arrays;
  std::vector<ForeignArray> foreign;
};

inline constexpr std::string_view only_array = "array";

/// An array that Perdure exported is read with its region's name, kind and type. One that was a
/// rank's own keeps its name in the file, which is unique, and its attributes tell whose it was.
struct RanksRegion {
  std::string name;
  std::uint32_t rank = 0;

  auto operator<=>(const RanksRegion&) const = default;
};
std::optional<RanksRegion> exported_from(const RegionInfo& info);

struct ArrayFileOptions {
  /// The elements of a file that is in none of the other formats, which is otherwise refused.
  std::optional<ElementType> raw_type;
  bool raw_is_big_endian = false;
  ReadMeter meter;  ///< May be null.
};

/// Tells the format from the contents, and checks what the headers say against the file's size.
Result<ArrayFile> open_array_file(const std::string& path, const ArrayFileOptions& options);

}  // namespace perdure
