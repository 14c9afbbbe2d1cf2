#include "storage/arrays/hdf5/library_array.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "storage/arrays/dense_array.hpp"
#include "storage/arrays/tiles.hpp"

namespace perdure::arrays::hdf5 {
namespace {

constexpr std::uint64_t chunk_cache_bytes = 16 * mib;
constexpr std::size_t chunk_cache_slots = 4099;
constexpr std::uint64_t largest_step_bytes = 4 * mib;
/// The library takes a few KiB for each chunk that one call touches.
constexpr std::uint64_t most_chunks_a_step = 256;

Box first_axes(Box box, std::size_t count) {
  box.start.resize(count);
  box.shape.resize(count);
  return box;
}

class LibraryArray final : public Array {
 public:
  LibraryArray(std::shared_ptr<OpenFile> file, Storage storage, RegionInfo info, Id memory_type)
      : file_(std::move(file)),
        storage_(std::move(storage)),
        info_(std::move(info)),
        memory_type_(std::move(memory_type)),
        element_bytes_(info_.size_bytes() / std::max<std::uint64_t>(1, cells_in(storage_.shape))) {}
  ~LibraryArray() override {
    const Turn turn;
    memory_type_ = Id();
  }

  const RegionInfo& info() const override { return info_; }

  Status read(const Box& box, MutableBytes into) override {
    if (into.empty()) return {};
    const Status outcome = without_exceptions([&] { return read_in_steps(box, into); });
    if (!outcome.ok()) {
      return outcome.error().within(
          fmt::format("cannot read {} in {}", in_quotes(info_.name), file_->source()->label()));
    }
    if (info_.type == ElementType::boolean) normalise_booleans(into);
    return {};
  }

  Extents grain() const override {
    if (storage_.chunk.empty() || info_.size_bytes() == 0) return {};
    Extents chunk = info_.shape;
    for (std::size_t axis = 0; axis < storage_.chunk.size(); ++axis) {
      chunk[axis] = std::min(chunk[axis], storage_.chunk[axis]);
    }
    // The callers' buffers hold a grain, so a large chunk is taken in parts, from the cache.
    return Tiles(whole_box(chunk), largest_step_bytes / info_.element_size)[0].shape;
  }

 private:
  Status read_in_steps(const Box& box, MutableBytes into) {
    const Box elements = first_axes(box, storage_.shape.size());
    std::uint64_t most = largest_step_bytes / element_bytes_;
    if (!storage_.chunk.empty()) {
      const std::uint64_t in_chunk = cells_in(Tiles(elements, 1, storage_.chunk)[0].shape);
      most = std::min(most, most_chunks_a_step * in_chunk);
    }
    const Tiles steps(elements, most, first_axes(whole_box(grain()), storage_.chunk.size()).shape);
    if (steps.size() == 1 && cells_in(elements.shape) * element_bytes_ == into.size()) {
      return read_elements(elements, into);
    }
    Bytes staged;
    for (std::uint64_t index = 0; index < steps.size(); ++index) {
      const Box step = steps[index];
      staged.resize(cells_in(step.shape) * element_bytes_);
      PERDURE_TRY(read_elements(step, staged));
      Overlap(region_of(step), region_of(box)).copy(0, staged, into.data());
    }
    return {};
  }

  /// The axes that `box` lacks are taken whole.
  RegionInfo region_of(const Box& box) const {
    RegionInfo region{.element_size = info_.element_size,
                      .shape = info_.shape,
                      .global_shape = info_.shape,
                      .offset = Extents(info_.shape.size())};
    std::ranges::copy(box.shape, region.shape.begin());
    std::ranges::copy(box.start, region.offset.begin());
    return region;
  }

  Status read_elements(const Box& box, MutableBytes into) {
    // The library skips what was never written and has no fill value.
    std::ranges::fill(into, std::byte{0});
    const Turn turn;
    PERDURE_ASSIGN(
        const OpenFile::Dataset* const dataset,
        file_->open(storage_.path, std::max(chunk_cache_bytes, storage_.filtered_chunk_bytes)));
    PERDURE_ASSIGN(const Id space, checked(H5Dget_space(*dataset->id)));
    if (!box.shape.empty()) {
      const std::vector<hsize_t> start(box.start.begin(), box.start.end());
      const std::vector<hsize_t> count(box.shape.begin(), box.shape.end());
      PERDURE_TRY(succeeded(H5Sselect_hyperslab(*space, H5S_SELECT_SET, start.data(), nullptr,
                                                count.data(), nullptr)));
    }
    const Id memory = space_of(box.shape);
    PERDURE_TRY(
        succeeded(H5Dread(*dataset->id, *memory_type_, *memory, *space, H5P_DEFAULT, into.data())));
    if (file_->meter()) {
      // The library doesn't say what it read.
      const double share =
          static_cast<double>(cells_in(box.shape)) / static_cast<double>(cells_in(storage_.shape));
      *file_->meter() +=
          static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(dataset->stored_bytes)));
    }
    return {};
  }

  std::shared_ptr<OpenFile> file_;
  Storage storage_;
  RegionInfo info_;
  Id memory_type_;
  std::uint64_t element_bytes_;  ///< What this array has of each of the dataset's elements.
};

}  // namespace

OpenFile::~OpenFile() {
  const Turn turn;
  current_.id = Id();
  file_ = Id();
}

Result<const OpenFile::Dataset*> OpenFile::open(const std::string& path,
                                                std::uint64_t cache_bytes) {
  if (current_.id.valid() && current_.path == path) return &current_;
  current_ = {};
  const Id access = within_file(H5P_DATASET_ACCESS);
  H5Pset_chunk_cache(*access, chunk_cache_slots, cache_bytes, 1);
  PERDURE_ASSIGN(current_.id, checked(H5Dopen2(*file_, path.c_str(), *access)));
  current_.path = path;
  current_.stored_bytes = H5Dget_storage_size(*current_.id);
  return &current_;
}

std::shared_ptr<Array> library_array(std::shared_ptr<OpenFile> file, Storage storage,
                                     RegionInfo info, Id memory_type) {
  return std::make_shared<LibraryArray>(std::move(file), std::move(storage), std::move(info),
                                        std::move(memory_type));
}

}  // namespace perdure::arrays::hdf5
