#include "storage/arrays/array_file.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "storage/arrays/dense_array.hpp"
#include "storage/arrays/hdf5.hpp"
#include "storage/arrays/npy.hpp"
#include "storage/arrays/npz.hpp"
#include "storage/arrays/origin.hpp"
#include "storage/arrays/safetensors.hpp"
#include "storage/arrays/zip_directory.hpp"

namespace perdure {
namespace {

using arrays::ByteSource;

Result<ArrayFormat> detect_array_format(ByteSource& source, bool may_be_raw) {
  PERDURE_ASSIGN(const std::string start,
                 source.read_text(0, std::min<std::uint64_t>(source.size(), 16)));
  const std::optional<ArrayFormat> named = format_by_extension(source.label());
  if (start.starts_with(arrays::npy_magic)) return ArrayFormat::npy;
  if (start.starts_with(arrays::zip_member_magic) || start.starts_with(arrays::zip_end_magic)) {
    return ArrayFormat::npz;
  }
  if (arrays::starts_like_safetensors(start) &&
      (named == ArrayFormat::safetensors ||
       arrays::number_at(start, 0, 8) <= arrays::longest_safetensors_header)) {
    return ArrayFormat::safetensors;
  }
  PERDURE_ASSIGN(const bool is_hdf5, arrays::has_hdf5_signature(source));
  if (is_hdf5) return ArrayFormat::hdf5;

  if (start.starts_with("CDF\1") || start.starts_with("CDF\2") || start.starts_with("CDF\5")) {
    return make_error(ErrorKind::unsupported,
                      "{} is netCDF-3, which isn't read; convert it with `nccopy -k nc4`",
                      source.label());
  }
  if (named) {
    return make_error(ErrorKind::damaged,
                      "{} is named as a file in the {} format, but doesn't start as one; it is "
                      "damaged, or something else",
                      source.label(), name_of(*named));
  }
  if (may_be_raw) return ArrayFormat::raw;
  return make_error(ErrorKind::unsupported,
                    "{} is not .npy, .npz, HDF5, netCDF-4 or safetensors; if it holds raw numbers, "
                    "give their type with --dtype",
                    source.label());
}

Result<ArrayFile> read_raw_file(const std::shared_ptr<ByteSource>& source, ElementType type,
                                bool is_big_endian) {
  const std::uint64_t cell = size_of(type);
  if (cell == 0 || source->size() % cell != 0) {
    return make_error(ErrorKind::mismatch,
                      "{} has {} bytes, which is no whole number of {}; it is cut off, or has "
                      "another type",
                      source->label(), source->size(), name_of(type));
  }
  RegionInfo info{std::string(only_array), RegionKind::array, type, cell, {source->size() / cell}};
  PERDURE_ASSIGN(auto array, arrays::dense_array(source, std::move(info), {0, is_big_endian}));
  return ArrayFile{ArrayFormat::raw, {std::move(array)}};
}

Result<ArrayFile> read_array_file(const std::shared_ptr<ByteSource>& source,
                                  const ArrayFileOptions& options) {
  PERDURE_ASSIGN(const ArrayFormat format,
                 detect_array_format(*source, options.raw_type.has_value()));
  if (format == ArrayFormat::npz) return arrays::read_npz(source);
  if (format == ArrayFormat::hdf5) return arrays::read_hdf5(source, options.meter);
  if (format == ArrayFormat::safetensors) return arrays::read_safetensors(source);
  if (format == ArrayFormat::raw) {
    return read_raw_file(source, *options.raw_type, options.raw_is_big_endian);
  }
  ArrayFile file{ArrayFormat::npy};
  PERDURE_TRY(arrays::add_npy(file, source, std::string(only_array)));
  return file;
}

Status check_names_differ(const ArrayFile& file, const std::string& path) {
  std::vector<std::string_view> names;
  for (const auto& array : file.arrays) names.push_back(array->info().name);
  for (const ForeignArray& foreign : file.foreign) names.push_back(foreign.name);
  std::ranges::sort(names);
  const auto twice = std::ranges::adjacent_find(names);
  if (twice == names.end()) return {};
  return make_error(ErrorKind::unsupported, "{} has two arrays called {}", path, in_quotes(*twice));
}

}  // namespace

std::string_view name_of(ArrayFormat format) {
  constexpr std::array<std::string_view, 5> names{"npy", "npz", "hdf5", "safetensors", "raw"};
  return names.at(static_cast<std::size_t>(format));
}

std::optional<ArrayFormat> format_by_extension(std::string_view path) {
  const std::string name = lower_case(path);
  if (name.ends_with(".npy")) return ArrayFormat::npy;
  if (name.ends_with(".npz")) return ArrayFormat::npz;
  if (name.ends_with(".h5") || name.ends_with(".hdf5")) return ArrayFormat::hdf5;
  if (name.ends_with(".safetensors")) return ArrayFormat::safetensors;
  return std::nullopt;
}

std::optional<RanksRegion> exported_from(const RegionInfo& info) {
  const auto name = info.attributes.find(arrays::origin_region_key);
  const auto rank = info.attributes.find(arrays::origin_rank_key);
  if (name == info.attributes.end() || rank == info.attributes.end()) return std::nullopt;
  return RanksRegion{name->second, whole_number<std::uint32_t>(rank->second).value_or(0)};
}

Result<ArrayFile> open_array_file(const std::string& path, const ArrayFileOptions& options) {
  PERDURE_ASSIGN(const auto source, arrays::open_source(path, options.meter));
  PERDURE_ASSIGN(ArrayFile file, read_array_file(source, options));
  PERDURE_TRY(check_names_differ(file, path));
  arrays::restore_origins(file);
  return file;
}

}  // namespace perdure
