#include "training/undo/cell_map.hpp"

#include <algorithm>

namespace perdure::tables {
namespace {

/// "PDTU", and the format. The two bytes above say the control, and the same inverted.
constexpr std::uint64_t control_magic = 0x0001'55544450;
constexpr std::uint64_t layout_offset = 4 * kib;
constexpr std::uint64_t slots_offset = 160 * kib;
constexpr std::uint64_t slot_bytes = longest_cursor + 4 * kib;
constexpr std::uint64_t entries_offset = slots_offset + 2 * slot_bytes;
static_assert(slots_offset - layout_offset > most_tables * 150);

std::uint64_t control_word(Control control) {
  const auto state = static_cast<std::uint64_t>(control.phase) << 1U | control.slot;
  return control_magic | state << 48U | (state ^ 0xFFU) << 56U;
}

Result<Frame> read_cell_frame(const Cells& cells, std::uint64_t offset, std::uint64_t end) {
  const auto read_at = [&](std::uint64_t at, MutableBytes into) {
    cells.read(at, into);
    return Status{};
  };
  Result<Frame> frame = Frame::read(read_at, offset, std::min(end, cells.size()), offset);
  if (frame.ok()) return frame;
  return Error{ErrorKind::damaged, frame.error().message};
}

void encode_area(Encoder& out, const Area& area) {
  out.number(area.offset);
  out.number(area.capacity);
  out.number(area.size);
  out.hash(area.hash);
}

Area decode_area(Decoder& in, std::uint64_t end) {
  Area area{in.number(end)};
  area.capacity = in.number(end - area.offset);
  area.size = in.number(area.capacity);
  area.hash = in.hash();
  return area;
}

}  // namespace

Result<std::optional<Control>> read_control(const Cells& cells) {
  std::uint64_t word = 0;
  cells.read(
      0, std::as_writable_bytes(std::span(&word, 1)).first(std::min(cells.size(), sizeof word)));
  for (const Phase phase : {Phase::incomplete, Phase::settled, Phase::changing}) {
    for (const Control control : {Control{phase, 0}, Control{phase, 1}}) {
      if (word == control_word(control)) return control;
    }
  }
  if (static_cast<std::uint32_t>(word) == static_cast<std::uint32_t>(control_magic)) {
    const std::uint64_t format = word >> 32U & 0xFFFFU;
    if (format <= 1) return Error{ErrorKind::damaged, "its first word fails its check"};
    return make_error(ErrorKind::unsupported,
                      "it has format {}, which takes a newer Perdure than {}", format,
                      PERDURE_VERSION_TEXT);
  }
  // A new group's control word is written as soon as there is room for it.
  Bytes all(std::min(cells.size(), 2 * mib + 1));
  cells.read(0, all);
  if (all.size() <= 2 * mib && all == Bytes(all.size())) return std::nullopt;
  return Error{ErrorKind::exists, "it holds something else than tables, or its start is damaged"};
}

void write_control(Cells& cells, Control control) {
  cells.fence();
  cells.write_word(0, control_word(control));
  cells.fence();
}

Result<Layout> read_layout(const Cells& cells) {
  PERDURE_ASSIGN(const Frame frame, read_cell_frame(cells, layout_offset, slots_offset));
  Decoder in(frame.payload());
  Layout layout = decode_layout(in);
  if (in.finished() && !layout.empty() && entry_starts(layout).back() <= cells.size())
    return layout;
  return make_error(ErrorKind::damaged, "it ends too soon, at byte {}", cells.size());
}

void write_layout(Cells& cells, const Layout& layout) {
  Encoder out;
  encode(out, layout);
  cells.write(layout_offset, Frame::of(out.bytes(), layout_offset).unpadded());
}

Result<Slot> read_slot(const Cells& cells, std::uint8_t number) {
  const std::uint64_t offset = slots_offset + number * slot_bytes;
  PERDURE_ASSIGN(const Frame frame, read_cell_frame(cells, offset, offset + slot_bytes));
  Decoder in(frame.payload());
  Slot slot{.progress = decode_progress(in), .end = in.number(cells.size())};
  if (in.number(1) != 0) slot.dense = decode_area(in, slot.end);
  slot.spare_dense = decode_area(in, slot.end);
  slot.undo = decode_area(in, slot.end);
  if (in.finished()) return slot;
  return make_error(ErrorKind::damaged, "it ends too soon, at byte {}", cells.size());
}

void write_slot(Cells& cells, std::uint8_t number, const Slot& slot) {
  Encoder out;
  encode(out, slot.progress, /*with_dense=*/false);
  out.number(slot.end);
  out.number(slot.dense ? 1 : 0);
  if (slot.dense) encode_area(out, *slot.dense);
  encode_area(out, slot.spare_dense);
  encode_area(out, slot.undo);
  const std::uint64_t offset = slots_offset + number * slot_bytes;
  cells.write(offset, Frame::of(out.bytes(), offset).unpadded());
}

std::vector<std::uint64_t> entry_starts(const Layout& layout) {
  std::vector<std::uint64_t> starts{entries_offset};
  for (const TableShape& table : layout) {
    starts.push_back(round_up(starts.back() + table.rows * table.entry_bytes(), 4 * kib));
  }
  return starts;
}

Status make_room(Cells& cells, Area& area, std::uint64_t capacity, std::uint64_t& end) {
  if (capacity <= area.capacity) return {};
  capacity = round_up(std::max(capacity + capacity / 8, 2 * area.capacity), 4 * kib);
  PERDURE_TRY(cells.grow_to(end + capacity));
  Bytes contents(area.size);
  cells.read(area.offset, contents);
  cells.write(end, contents);
  area.offset = std::exchange(end, end + capacity);
  area.capacity = capacity;
  return {};
}

}  // namespace perdure::tables
