#include "storage/arrays/hdf5/dataset.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "storage/arrays/dense_array.hpp"
#include "storage/arrays/origin.hpp"
#include "storage/arrays/tiles.hpp"

namespace perdure::arrays::hdf5 {
namespace {

using Dimensions = std::array<hsize_t, H5S_MAX_RANK>;

/// A few bytes can claim any number of fill values, which would take for ever to go through.
bool is_vast_and_empty(hid_t dataset, const RegionInfo& info) {
  constexpr std::uint64_t beyond_any_compression = 1'000'000;
  return info.size_bytes() > 64 * gib &&
         info.size_bytes() / beyond_any_compression > H5Dget_storage_size(dataset);
}

/// Why a dataset that was created in this way isn't read, or nothing.
std::string obstacle_in(hid_t creation) {
  if (H5Pget_layout(creation) == H5D_VIRTUAL) return "a virtual dataset, which isn't followed";
  if (H5Pget_external_count(creation) > 0) return "data in another file, which isn't followed";
  for (int index = 0; index < H5Pget_nfilters(creation); ++index) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter = H5Pget_filter2(creation, index, nullptr, nullptr, nullptr,
                                               name.size() - 1, name.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    return fmt::format("data in need of HDF5's filter {} ({}), which isn't in HDF5_PLUGIN_PATH",
                       filter, in_quotes(name.data()));
  }
  return "";
}

std::string origin_of(hid_t dataset) {
  if (H5Aexists(dataset, origin_key.data()) <= 0) return "";
  const Id attribute(H5Aopen(dataset, origin_key.data(), H5P_DEFAULT));
  const Id type(H5Aget_type(*attribute));
  const std::size_t size = H5Tget_size(*type);
  if (H5Tget_class(*type) != H5T_STRING || H5Tis_variable_str(*type) != 0 || size > 64 * kib ||
      H5Sget_simple_extent_npoints(*Id(H5Aget_space(*attribute))) != 1) {
    return "";
  }
  std::string note(size, '\0');
  return H5Aread(*attribute, *type, note.data()) < 0 ? "" : note.substr(0, note.find('\0'));
}

Result<Storage> storage_of(hid_t space, hid_t creation, std::uint64_t element_bytes) {
  Dimensions extents{};
  Dimensions limits{};
  const int dimensions = H5Sget_simple_extent_dims(space, extents.data(), limits.data());
  PERDURE_TRY(succeeded(dimensions));
  if (!std::ranges::equal(extents, limits, std::less_equal())) {
    return Error{ErrorKind::damaged, "it is damaged: it claims to be larger than its own limit"};
  }
  Storage storage{.shape = Extents(extents.begin(), extents.begin() + dimensions)};
  if (H5Pget_layout(creation) != H5D_CHUNKED) return storage;
  if (H5Pget_chunk(creation, H5S_MAX_RANK, extents.data()) != dimensions) {
    return Error{ErrorKind::damaged, "it is damaged: its chunks have other dimensions than it has"};
  }
  storage.chunk.assign(extents.begin(), extents.begin() + dimensions);
  if (H5Pget_nfilters(creation) > 0) {
    storage.filtered_chunk_bytes = cells_in(storage.chunk) * element_bytes;
  }
  return storage;
}

/// Where the elements lie one after another in the file, if they do.
Result<std::optional<std::uint64_t>> offset_of(hid_t dataset, const Storage& storage,
                                               std::uint64_t element_bytes, std::uint64_t room) {
  const std::uint64_t stored = storage.chunk.empty() ? H5Dget_storage_size(dataset) : 0;
  if (stored == 0) return std::nullopt;
  const RegionInfo elements{.name = "-", .element_size = element_bytes, .shape = storage.shape};
  if (!check_region(elements).ok() || elements.size_bytes() != stored || stored > room) {
    return make_error(ErrorKind::damaged,
                      "it is damaged: it claims to be {}, in {} bytes of the file's {}",
                      describe_shape(elements), stored, room);
  }
  const haddr_t offset = H5Dget_offset(dataset);
  if (offset == HADDR_UNDEF) return std::nullopt;
  return offset;
}

}  // namespace

Status add_dataset(ArrayFile& found, const std::shared_ptr<OpenFile>& file, hid_t dataset,
                   const std::string& path) {
  // This comes first, since asking for a virtual dataset's shape opens other files.
  PERDURE_ASSIGN(const Id creation, checked(H5Dget_create_plist(dataset)));
  if (std::string obstacle = obstacle_in(*creation); !obstacle.empty()) {
    found.foreign.push_back({path, std::move(obstacle)});
    return {};
  }
  PERDURE_ASSIGN(const Id space, checked(H5Dget_space(dataset)));
  if (H5Sget_simple_extent_type(*space) == H5S_NULL) {
    found.foreign.push_back({path, "a dataset with no shape"});
    return {};
  }
  PERDURE_ASSIGN(const Id type, checked(H5Dget_type(dataset)));
  const std::uint64_t element_bytes = H5Tget_size(*type);
  PERDURE_ASSIGN(Storage storage, storage_of(*space, *creation, element_bytes));
  storage.path = path;
  // Strings, sequences and references have another size in the file than H5Tget_size gives.
  std::vector<Column> columns = columns_of(*type);
  std::optional<std::uint64_t> offset;
  if (std::ranges::all_of(columns, &std::string::empty, &Column::foreign)) {
    PERDURE_ASSIGN(offset, offset_of(dataset, storage, element_bytes, file->source()->size()));
  }

  for (Column& column : columns) {
    RegionInfo info{path + column.suffix, RegionKind::array, column.type, size_of(column.type),
                    storage.shape};
    if (!column.foreign.empty()) {
      found.foreign.push_back({info.name, column.foreign});
      continue;
    }
    info.shape.insert(info.shape.end(), column.inner_shape.begin(), column.inner_shape.end());
    PERDURE_TRY(check_region(info));
    if (is_vast_and_empty(dataset, info)) {
      found.foreign.push_back(
          {info.name, describe_shape(info) + ", of which almost none is written"});
      continue;
    }
    info.attributes = with_origin(origin_of(dataset));
    if (offset && column.plain_order) {
      const DenseLayout layout{*offset, column.plain_order == H5T_ORDER_BE};
      PERDURE_ASSIGN(auto array, dense_array(file->source(), std::move(info), layout));
      found.arrays.push_back(std::move(array));
    } else {
      found.arrays.push_back(
          library_array(file, storage, std::move(info), std::move(column.memory_type)));
    }
  }
  return {};
}

}  // namespace perdure::arrays::hdf5
