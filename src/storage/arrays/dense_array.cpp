#include "storage/arrays/dense_array.hpp"

#include <algorithm>
#include <cstring>

#include "storage/arrays/tiles.hpp"
#include "storage/arrays/transpose.hpp"
#include "storage/format/typing.hpp"

namespace perdure::arrays {
namespace {

/// Reading across a gap of this size costs about as much as another system call.
constexpr std::uint64_t widest_gap_read = 4 * kib;
/// Of the buffers between the file and the caller, so that they stay in the cache.
constexpr std::uint64_t staging_bytes = 512 * kib;
/// Longer columns would leave an array in C order, read in the same tiles, with very short rows.
constexpr std::uint64_t column_bytes = 16 * kib;

template <class Word>
void swap_words(MutableBytes bytes, Word (*swapped)(Word)) {
  std::byte* const end = bytes.data() + bytes.size();
  for (std::byte* at = bytes.data(); at != end; at += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, at, sizeof word);
    word = swapped(word);
    std::memcpy(at, &word, sizeof word);
  }
}

void swap_byte_order(MutableBytes cells, ElementType type) {
  const std::uint64_t width = size_of(type) / (is_complex(type) ? 2 : 1);
  if (width == 2)
    swap_words(
        cells, +[](std::uint16_t word) { return __builtin_bswap16(word); });
  if (width == 4)
    swap_words(
        cells, +[](std::uint32_t word) { return __builtin_bswap32(word); });
  if (width == 8)
    swap_words(
        cells, +[](std::uint64_t word) { return __builtin_bswap64(word); });
}

Extents reversed(Extents extents) {
  std::ranges::reverse(extents);
  return extents;
}

/// The stretches of an array in C order that a box has, one after another.
class Runs {
 public:
  Runs(const Extents& shape, const Box& box, std::uint64_t cell_bytes) : bytes_(cell_bytes) {
    std::uint64_t stride = cell_bytes;
    for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
      offset_ += box.start[axis] * stride;
      if (bytes_ == stride) {
        bytes_ *= box.shape[axis];
      } else if (box.shape[axis] > 1) {
        axes_.push_back({box.shape[axis], stride});
      }
    }
  }

  std::uint64_t bytes() const { return bytes_; }
  std::uint64_t offset() const { return offset_; }

  void advance() {
    for (Axis& axis : axes_) {
      offset_ += axis.stride;
      if (++axis.index < axis.length) return;
      offset_ -= axis.stride * std::exchange(axis.index, 0);
    }
  }

 private:
  struct Axis {
    std::uint64_t length = 0;
    std::uint64_t stride = 0;
    std::uint64_t index = 0;
  };

  std::uint64_t bytes_;
  std::uint64_t offset_ = 0;
  std::vector<Axis> axes_;  ///< The innermost first.
};

class DenseArray final : public Array {
 public:
  DenseArray(std::shared_ptr<ByteSource> source, RegionInfo info, const DenseLayout& layout)
      : source_(std::move(source)), info_(std::move(info)), layout_(layout) {
    const auto long_axes = std::ranges::count_if(info_.shape, [](auto size) { return size > 1; });
    if (long_axes < 2 || info_.size_bytes() == 0) layout_.is_fortran = false;
  }

  const RegionInfo& info() const override { return info_; }

  Status read(const Box& box, MutableBytes into) override {
    if (into.empty()) return {};
    PERDURE_TRY(layout_.is_fortran ? read_columns(box, into) : read_rows(info_.shape, box, into));
    if (layout_.is_big_endian) swap_byte_order(into, info_.type);
    if (info_.type == ElementType::boolean) normalise_booleans(into);
    return {};
  }

  Extents grain() const override {
    if (!layout_.is_fortran) return {};
    Extents grain;
    std::uint64_t cells = column_bytes / info_.element_size;
    for (const std::uint64_t extent : info_.shape) {
      grain.push_back(std::min(extent, cells));
      cells /= grain.back();
    }
    return grain;
  }

 private:
  /// Takes the stored cells as an array of that `shape` in C order.
  Status read_rows(const Extents& shape, const Box& box, MutableBytes into) {
    Runs runs(shape, box, info_.element_size);
    const std::uint64_t run = runs.bytes();
    std::vector<std::uint64_t> starts;
    Bytes staged;
    while (!into.empty()) {
      starts.clear();
      do {
        starts.push_back(runs.offset());
        runs.advance();
      } while (starts.size() * run < into.size() &&
               runs.offset() - starts.back() - run <= widest_gap_read &&
               runs.offset() + run - starts.front() <= staging_bytes);

      const std::uint64_t first = layout_.offset + starts.front();
      if (starts.size() == 1) {
        PERDURE_TRY(source_->read(first, into.first(run)));
      } else {
        staged.resize(starts.back() + run - starts.front());
        PERDURE_TRY(source_->read(first, staged));
        for (std::size_t index = 0; index < starts.size(); ++index) {
          std::memcpy(&into[index * run], &staged[starts[index] - starts.front()], run);
        }
      }
      into = into.subspan(starts.size() * run);
    }
    return {};
  }

  Status read_columns(const Box& box, MutableBytes into) {
    const std::uint64_t cell = info_.element_size;
    const Extents stored_shape = reversed(info_.shape);
    // Enough columns at a time to fill whole cache lines of the rows.
    const Tiles tiles({reversed(box.start), reversed(box.shape)}, staging_bytes / cell,
                      {64 / cell});
    Bytes staged;
    for (std::uint64_t index = 0; index < tiles.size(); ++index) {
      const Box tile = tiles[index];
      staged.resize(cells_in(tile.shape) * cell);
      PERDURE_TRY(read_rows(stored_shape, tile, staged));
      transpose({reversed(tile.start), reversed(tile.shape)}, staged, box, into);
    }
    return {};
  }

  std::shared_ptr<ByteSource> source_;
  RegionInfo info_;
  DenseLayout layout_;
};

}  // namespace

Result<RegionInfo> checked_info(const ByteSource& source, std::string name, ElementType type,
                                Extents shape) {
  RegionInfo info{std::move(name), RegionKind::array, type, size_of(type), std::move(shape)};
  const Status valid = check_region(info);
  if (!valid.ok()) return valid.error().within("cannot read " + source.label());
  return info;
}

Result<std::shared_ptr<Array>> dense_array(std::shared_ptr<ByteSource> source, RegionInfo info,
                                           const DenseLayout& layout) {
  if (!source->has(layout.offset, info.size_bytes())) {
    return source->wrong_size(std::min<std::uint64_t>(layout.offset, INT64_MAX) +
                              info.size_bytes());
  }
  return std::make_shared<DenseArray>(std::move(source), std::move(info), layout);
}

void normalise_booleans(MutableBytes cells) {
  for (std::byte& cell : cells) cell = static_cast<std::byte>(cell != std::byte{0});
}

}  // namespace perdure::arrays
