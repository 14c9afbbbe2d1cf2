#include "training/undo/undo_medium.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/clock.hpp"
#include "training/rows/row_set.hpp"
#include "training/undo/cell_map.hpp"

namespace perdure::tables {
namespace {

constexpr std::size_t entries_ahead = 8;

/// The undo log is a list of pieces: one of these, the ids, and their entries.
struct UndoPiece {
  std::uint32_t table = 0;
  std::uint32_t count = 0;
};

Hash hash_after(const Hash& earlier, ByteView piece) {
  const std::array both{earlier, hash_bytes(piece)};
  return hash_bytes(std::as_bytes(std::span(both)));
}

class UndoMedium final : public Medium {
 public:
  UndoMedium(std::shared_ptr<Cells> cells, Layout layout, Control control)
      : cells_(std::move(cells)),
        layout_(std::move(layout)),
        starts_(entry_starts(layout_)),
        control_(control),
        logged_(layout_.size()) {}

  Status recover() {
    // A process that was killed may not have flushed it.
    set_control(control_);
    if (control_.phase == Phase::changing) PERDURE_TRY(roll_back());
    PERDURE_ASSIGN(slot_, read_slot(*cells_, control_.slot));
    if (slot_.dense) {
      auto dense = std::make_shared<Bytes>(slot_.dense->size);
      cells_->read(slot_.dense->offset, *dense);
      if (hash_bytes(*dense) != slot_.dense->hash) {
        return Error{ErrorKind::damaged, "its dense weights fail their check"};
      }
      slot_.progress.dense = std::move(dense);
    }
    clear_log();
    return {};
  }

  const Layout& layout() const override { return layout_; }
  bool is_new() const override { return control_.phase == Phase::incomplete; }

  Status fill(std::size_t table, RowId first, std::size_t count, const float* rows) override {
    const TableShape& shape = layout_[table];
    std::vector<float> entries(count * shape.entry_floats());
    const TargetRows each{entries.data(), shape.entry_floats()};
    if (rows != nullptr) copy_rows(each, {rows, shape.row_floats()}, count, shape.row_floats());
    for (std::size_t row = 0; row < count; ++row) {
      seal_entry(shape, first + static_cast<RowId>(row), each[row]);
    }
    cells_->write(offset_of(table, first), std::as_bytes(std::span(entries)));
    cells_->fence();
    return {};
  }

  Status establish(const Progress& progress) override {
    slot_ = {.end = starts_.back()};
    PERDURE_ASSIGN(slot_, next_slot(progress, progress.dense != nullptr));
    write_slot(*cells_, 0, slot_);
    set_control({Phase::settled, 0});
    return {};
  }

  const Progress& progress() const override { return slot_.progress; }
  Result<Level> wait() override { return cells_->level(); }

  Result<Statistics> statistics() override {
    statistics_.safe_batch = slot_.progress.batch;
    statistics_.stored_bytes = cells_->size();
    return statistics_;
  }

  Status read(std::size_t table, Ids ids, float* rows) override {
    const TableShape& shape = layout_[table];
    std::vector<float> entry(shape.entry_floats());
    for (std::size_t row = 0; row < ids.size(); ++row) {
      prefetch(table, ids, row);
      cells_->read(offset_of(table, ids[row]), std::as_writable_bytes(std::span(entry)));
      PERDURE_TRY(check_entry(shape, ids[row], entry.data()));
      std::copy_n(entry.begin(), shape.row_floats(), rows + row * shape.row_floats());
    }
    return {};
  }

  Status expect(std::size_t table, Ids ids) override {
    // Only if all goes well are the rows that `logged_` gains in the log.
    Status logged = without_exceptions([&] { return log_old_entries(table, ids); });
    if (!logged.ok()) clear_log();
    cells_->fence();
    return logged;
  }

  Status commit(const Record& batch) override {
    for (std::size_t table = 0; table < layout_.size(); ++table) {
      PERDURE_TRY(expect(table, batch.ids(table)));
    }
    batch.seal_entries();
    PERDURE_ASSIGN(Slot next, next_slot(*batch.progress(), batch.progress()->has_new_dense()));
    const auto other = static_cast<std::uint8_t>(control_.slot ^ 1U);
    write_slot(*cells_, other, next);

    set_control({Phase::changing, control_.slot});
    for (std::size_t table = 0; table < layout_.size(); ++table) {
      write_entries(table, batch.ids(table),
                    reinterpret_cast<const std::byte*>(batch.entries(table).start));
    }
    set_control({Phase::settled, other});
    slot_ = std::move(next);
    clear_log();
    return {};
  }

 private:
  std::uint64_t offset_of(std::size_t table, RowId id) const {
    return starts_[table] + static_cast<std::uint64_t>(id) * layout_[table].entry_bytes();
  }

  void prefetch(std::size_t table, Ids ids, std::size_t row) const {
    if (row + entries_ahead >= ids.size()) return;
    cells_->prefetch(offset_of(table, ids[row + entries_ahead]), layout_[table].entry_bytes());
  }

  void set_control(Control control) { write_control(*cells_, control_ = control); }

  void clear_log() {
    slot_.undo.size = 0;
    slot_.undo.hash = {};
    for (RowSet& set : logged_) set.clear();
  }

  void write_entries(std::size_t table, Ids ids, const std::byte* entries) {
    const std::size_t size = layout_[table].entry_bytes();
    for (std::size_t row = 0; row < ids.size(); ++row) {
      prefetch(table, ids, row);
      cells_->write(offset_of(table, ids[row]), {entries + row * size, size});
    }
    statistics_.bytes_written += ids.size() * size;
  }

  Status log_old_entries(std::size_t table, Ids all) {
    const std::size_t known = logged_[table].size();
    for (const RowId id : all) logged_[table].add(id);
    const Ids ids = logged_[table].ids().subspan(known);
    if (ids.empty()) return {};

    const UndoPiece head{static_cast<std::uint32_t>(table), static_cast<std::uint32_t>(ids.size())};
    const std::size_t size = layout_[table].entry_bytes();
    piece_.resize(sizeof head + Record::bytes_for(layout_[table], ids.size()));
    std::memcpy(piece_.data(), &head, sizeof head);
    std::memcpy(piece_.data() + sizeof head, ids.data(), ids.size_bytes());
    std::byte* const entries = piece_.data() + sizeof head + ids.size_bytes();
    for (std::size_t row = 0; row < ids.size(); ++row) {
      prefetch(table, ids, row);
      cells_->read(offset_of(table, ids[row]), {entries + row * size, size});
    }
    Area& undo = slot_.undo;
    PERDURE_TRY(make_room(*cells_, undo, undo.size + piece_.size(), slot_.end));
    cells_->write(undo.offset + undo.size, piece_);
    undo.size += piece_.size();
    undo.hash = hash_after(undo.hash, piece_);
    statistics_.bytes_written += piece_.size();
    return {};
  }

  /// Writes nothing that the present slot needs.
  Result<Slot> next_slot(const Progress& progress, bool has_new_dense) {
    if (has_new_dense) {
      slot_.spare_dense.size = 0;
      PERDURE_TRY(make_room(*cells_, slot_.spare_dense, progress.dense->size(), slot_.end));
    }
    Slot next = slot_;
    next.progress = progress;
    if (!has_new_dense) return next;
    const ByteView dense = *progress.dense;
    const Area& room = slot_.spare_dense;
    cells_->write(room.offset, dense);
    next.dense = {room.offset, room.capacity, dense.size(), hash_bytes(dense)};
    next.spare_dense = slot_.dense.value_or(Area{});
    statistics_.bytes_written += dense.size();
    return next;
  }

  /// Calls `visit` with each piece's table, ids and entries, and gives the hash of them all.
  template <class Visit>
  std::optional<Hash> walk_log(ByteView log, const Visit& visit) const {
    Hash hash;
    while (log.size() >= sizeof(UndoPiece)) {
      UndoPiece head;
      std::memcpy(&head, log.data(), sizeof head);
      if (head.table >= layout_.size()) break;
      const std::uint64_t size = sizeof head + Record::bytes_for(layout_[head.table], head.count);
      if (size > log.size()) break;
      const Ids ids(reinterpret_cast<const RowId*>(log.data() + sizeof head), head.count);
      if (!check_ids(layout_[head.table], ids).ok()) break;
      visit(head.table, ids, log.data() + sizeof head + ids.size_bytes());
      hash = hash_after(hash, log.first(size));
      log = log.subspan(size);
    }
    return log.empty() ? std::optional(hash) : std::nullopt;
  }

  Status roll_back() {
    const Instant began = real_clock().now();
    PERDURE_ASSIGN(const Slot cut,
                   read_slot(*cells_, static_cast<std::uint8_t>(control_.slot ^ 1U)));
    Bytes log(cut.undo.size);
    cells_->read(cut.undo.offset, log);
    if (walk_log(log, [](std::size_t, Ids, const std::byte*) {}) != cut.undo.hash) {
      return make_error(ErrorKind::damaged,
                        "batch {} was cut short, and the log that would undo it fails its check",
                        cut.progress.batch);
    }
    walk_log(log, [&](std::size_t table, Ids ids, const std::byte* entries) {
      write_entries(table, ids, entries);
    });
    set_control({Phase::settled, control_.slot});
    statistics_.replayed_bytes = log.size();
    statistics_.replay_seconds = to_seconds(real_clock().now() - began);
    return {};
  }

  const std::shared_ptr<Cells> cells_;
  const Layout layout_;
  const std::vector<std::uint64_t> starts_;
  Control control_;
  Slot slot_;  ///< The last batch's, but with the undo log of the next.
  std::vector<RowSet> logged_;
  Bytes piece_;
  Statistics statistics_;
};

Result<std::unique_ptr<Medium>> begin_undo_medium(std::shared_ptr<Cells> cells,
                                                  const Layout& layout) {
  PERDURE_TRY(cells->grow_to(4 * kib));
  write_control(*cells, {});
  PERDURE_TRY(cells->grow_to(entry_starts(layout).back()));
  write_layout(*cells, layout);
  cells->fence();
  return std::make_unique<UndoMedium>(std::move(cells), layout, Control{});
}

Error with_remedy(Error error) {
  if (error.kind == ErrorKind::damaged) error.message += "; restore a snapshot";
  return error;
}

}  // namespace

Result<std::unique_ptr<Medium>> open_undo_medium(std::shared_ptr<Cells> cells,
                                                 const Layout& wanted) {
  PERDURE_ASSIGN(const std::optional<Control> control, read_control(*cells));
  const bool exists = control && control->phase != Phase::incomplete;
  if (!exists && !wanted.empty()) return begin_undo_medium(std::move(cells), wanted);
  Result<Layout> layout = read_layout(*cells);
  if (!layout.ok()) {
    return exists ? with_remedy(layout.error()) : Error{ErrorKind::not_found, "there are none"};
  }
  if (!wanted.empty()) PERDURE_TRY(check_same_tables(*layout, wanted));
  auto medium = std::make_unique<UndoMedium>(std::move(cells), *std::move(layout), control.value());
  if (const Status recovered = exists ? medium->recover() : Status{}; !recovered.ok()) {
    return with_remedy(recovered.error());
  }
  return medium;
}

}  // namespace perdure::tables
