#include "analysis/history/field.hpp"

#include <algorithm>

#include "analysis/history/piece_cache.hpp"
#include "kernels/bins.hpp"
#include "storage/arrays/tiles.hpp"
#include "storage/fingerprint/elements.hpp"
#include "storage/format/box_index.hpp"

namespace perdure::analysis {
namespace {

RegionInfo frame_of(const Box& box, std::uint64_t element_size) {
  return {.element_size = element_size, .shape = box.shape, .offset = box.start};
}

std::vector<Box> boxes_of(const std::vector<Part>& parts) {
  std::vector<Box> boxes;
  boxes.reserve(parts.size());
  for (const Part& part : parts) boxes.push_back(part.box());
  return boxes;
}

/// Puts boxes together from the pieces of a field's parts.
class JoinedArray final : public Array {
 public:
  JoinedArray(const Field& field, bool of_residues)
      : info_(field.info), parts_(field.parts), of_residues_(of_residues) {
    if (!info_.shape.empty()) index_.emplace(boxes_of(parts_));
    if (!of_residues) return;
    info_.element_size = floats_in(info_.type);
    info_.type = ElementType::opaque;
  }

  const RegionInfo& info() const override { return info_; }

  Status read(const Box& box, MutableBytes into) override {
    if (box.is_empty()) return {};
    const RegionInfo target = frame_of(box, info_.element_size);
    for (const std::size_t number : index_ ? index_->meeting(box) : std::vector<std::size_t>{0}) {
      const Part& part = parts_[number];
      RegionInfo source = part.info;
      source.element_size = info_.element_size;
      source.offset = part.start;
      const std::uint64_t size =
          piece_size(part.info) / part.info.element_size * info_.element_size;
      const Overlap overlap(source, target);
      for (const std::size_t piece : overlap.chunks(size)) {
        PERDURE_ASSIGN(const auto bytes, cache_.get(number, piece, [&](Bytes& loaded) {
          return load(part, piece, loaded);
        }));
        overlap.copy(piece * size, *bytes, into.data());
      }
    }
    return {};
  }

 private:
  Status load(const Part& part, std::uint64_t piece, Bytes& into) const {
    if (!of_residues_) return status_of(part.pieces->read(piece, into));
    Bytes buffer;
    PERDURE_ASSIGN(const ByteView packed, part.pieces->residues(piece, buffer));
    into.resize(2 * packed.size());
    unpack_residues(reinterpret_cast<std::uint8_t*>(into.data()), packed.data(), into.size());
    return {};
  }

  RegionInfo info_;
  std::vector<Part> parts_;
  bool of_residues_;
  std::optional<BoxIndex> index_;
  PieceCache cache_;
};

}  // namespace

bool Field::has_data() const { return std::ranges::all_of(parts, &Part::has_data); }

std::optional<Grid> Field::global_grid() const {
  const auto is_global = [&](const Part& part) {
    return part.grid == parts.front().grid &&
           (part.box().is_empty() ||
            (part.info.is_box() ? part.info.global_shape : part.box().shape) == info.shape);
  };
  return !parts.empty() && std::ranges::all_of(parts, is_global) ? parts.front().grid
                                                                 : std::nullopt;
}

RegionInfo placed(const Part& part, const Field& field) {
  RegionInfo box = part.info;
  box.global_shape = field.info.shape;
  box.offset = part.start;
  return box;
}

std::shared_ptr<Array> array_of(const Field& field) {
  return field.array ? field.array : std::make_shared<JoinedArray>(field, /*of_residues=*/false);
}

std::shared_ptr<Array> residues_of(const Field& field) {
  return std::make_shared<JoinedArray>(field, /*of_residues=*/true);
}

Status read_like(Array& array, const Part& part, std::uint64_t first, MutableBytes into) {
  const std::uint64_t size = array.info().element_size;
  Box own = part.box();
  own.start = part.info.has_ghosts() ? part.info.ghosts_before : Extents(own.shape.size());
  Bytes inner;
  for (const Box& box : boxes_of_range(part.info.shape, first, into.size() / size)) {
    const MutableBytes room = into.first(cells_in(box.shape) * size);
    into = into.subspan(room.size());
    const std::optional<Box> wanted = intersection(box, own);
    if (!wanted) continue;
    Box global = *wanted;
    for (std::size_t axis = 0; axis < global.start.size(); ++axis) {
      global.start[axis] += part.start[axis] - own.start[axis];
    }
    if (*wanted == box) {
      PERDURE_TRY(array.read(global, room));
      continue;
    }
    inner.resize(cells_in(global.shape) * size);
    PERDURE_TRY(array.read(global, inner));
    Overlap(frame_of(*wanted, size), frame_of(box, size)).copy(0, inner, room.data());
  }
  return {};
}

}  // namespace perdure::analysis
