#pragma once

// Where a group lies in cells: a control word, its layout, two slots, the entries, and then areas
// that are added as they are needed. docs/format.md has the bytes.

#include <optional>

#include "training/rows/frame.hpp"
#include "training/rows/layout.hpp"
#include "training/undo/cells.hpp"

namespace perdure::tables {

struct Area {
  std::uint64_t offset = 0;
  std::uint64_t capacity = 0;
  std::uint64_t size = 0;
  Hash hash;
};

/// All that is known of a batch but its rows. Batches take the two slots in turn.
struct Slot {
  Progress progress;  ///< Without the dense weights.
  std::optional<Area> dense;
  Area spare_dense;
  Area undo;              ///< The old entries of the rows that this batch changes.
  std::uint64_t end = 0;  ///< Of the areas.
};

/// The numbers are stored.
enum class Phase : std::uint8_t {
  incomplete = 1,  ///< The group is being made.
  settled = 2,
  changing = 3,  ///< Rows are being given the values of the batch in the other slot.
};

struct Control {
  Phase phase = Phase::incomplete;
  std::uint8_t slot = 0;  ///< Of the last batch that was committed.
};

/// Nothing for cells that are blank. It is an error if they hold anything else than a group.
Result<std::optional<Control>> read_control(const Cells& cells);
/// All earlier writes come before it, and it before all later ones.
void write_control(Cells& cells, Control control);

Result<Layout> read_layout(const Cells& cells);
void write_layout(Cells& cells, const Layout& layout);
Result<Slot> read_slot(const Cells& cells, std::uint8_t number);
void write_slot(Cells& cells, std::uint8_t number, const Slot& slot);

/// Where each table's entries start, and lastly where they end.
std::vector<std::uint64_t> entry_starts(const Layout& layout);

/// Moves an area that is too small to `end`, with its contents.
Status make_room(Cells& cells, Area& area, std::uint64_t capacity, std::uint64_t& end);

}  // namespace perdure::tables
