#pragma once

#include <optional>

#include "kernels/rows.hpp"
#include "training/rows/frame.hpp"
#include "training/rows/layout.hpp"

namespace perdure::tables {

/// Sets the checksum of the entry of row `id`.
void seal_entry(const TableShape& table, RowId id, float* entry);
Status check_entry(const TableShape& table, RowId id, const float* entry);

/// The new entries of some rows, laid out as the redo log has them. With a progress it is a batch.
/// Copies share the memory. The layout must outlive it.
class Record {
 public:
  /// With room for counts[t] rows of each table t.
  Record(const Layout& layout, std::vector<std::size_t> counts, std::optional<Progress> progress,
         const Buffers& buffers);
  /// Its progress has dense weights only if they are new.
  static Result<Record> parse(const Layout& layout, Frame frame);
  static std::uint64_t bytes_for(const TableShape& table, std::size_t count);

  std::span<RowId> ids(std::size_t table) const;
  TargetRows entries(std::size_t table) const;
  SourceRows rows(std::size_t table) const { return {entries(table).start, entries(table).stride}; }
  /// From the start of the frame.
  std::uint64_t entries_offset(std::size_t table) const;
  const std::optional<Progress>& progress() const { return progress_; }
  const Frame& frame() const { return *frame_; }

  void seal_entries() const;
  /// Takes in the dense weights, and seals the frame.
  void seal(std::uint64_t salt) const;

 private:
  explicit Record(const Layout& layout) : layout_(&layout) {}
  /// Returns where the dense weights start.
  std::uint64_t place_tables(std::uint64_t heading_bytes);

  const Layout* layout_;
  std::vector<std::size_t> counts_;
  std::vector<std::uint64_t> starts_;  ///< In the payload, of each table's ids.
  std::optional<Progress> progress_;
  std::optional<Frame> frame_;
};

}  // namespace perdure::tables
