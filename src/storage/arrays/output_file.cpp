#include "storage/arrays/output_file.hpp"

#include "base/text.hpp"
#include "storage/arrays/tiles.hpp"

namespace perdure::arrays {
namespace {

/// Many chunks, since rows that cross several ranks' boxes take a part of one from each.
constexpr std::uint64_t export_step_bytes = 32 * mib;

/// Turns the bfloat16 in the first half of `cells` into float32 of the same values.
void widen_bfloat16(MutableBytes cells) {
  for (std::size_t index = cells.size() / 4; index-- > 0;) {
    cells[4 * index + 3] = cells[2 * index + 1];
    cells[4 * index + 2] = cells[2 * index];
    cells[4 * index + 1] = cells[4 * index] = std::byte{0};
  }
}

}  // namespace

OutputFile::OutputFile(std::string path, ExportOptions options)
    : DraftFile(std::move(path), options.replace), options_(std::move(options)) {}

Status OutputFile::write_cells(std::uint64_t offset, const OutputArray& array,
                               const std::function<void(ByteView cells)>& observe) {
  if (array.size_bytes() == 0) return {};
  Array& source = *array.region.array;
  const RegionInfo& info = source.info();
  const std::uint64_t growth = array.size_bytes() / info.size_bytes();
  // Without a grain, each tile goes on where the last one ended.
  const Tiles tiles(whole_box(info.shape), export_step_bytes / growth / info.element_size);
  for (std::uint64_t index = 0; index < tiles.size(); ++index, offset += cells_.size()) {
    const Box tile = tiles[index];
    cells_.resize(cells_in(tile.shape) * info.element_size * growth);
    const Status read = source.read(tile, MutableBytes(cells_).first(cells_.size() / growth));
    if (!read.ok()) return read.error().within("cannot export region " + in_quotes(info.name));
    if (growth > 1) widen_bfloat16(cells_);
    if (observe) observe(cells_);
    PERDURE_TRY(write(offset, cells_));
    bytes_done_ += cells_.size();
    if (options_.on_progress) PERDURE_TRY(options_.on_progress(bytes_done_));
  }
  return {};
}

}  // namespace perdure::arrays
