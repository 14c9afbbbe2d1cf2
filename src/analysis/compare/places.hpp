#pragma once

#include <functional>
#include <optional>
#include <span>

#include "analysis/compare/evidence.hpp"
#include "analysis/history/field.hpp"
#include "storage/format/box_index.hpp"

namespace perdure::analysis {

/// The squares for an array of that shape, with no counts.
DifferenceMap map_for(const Extents& shape);
DifferenceMap map_for_ranks(std::uint32_t ranks, std::uint64_t most_cells);

/// Turns differing cells of one field into ranks, samples and counts on a map. Thread-safe.
class Places {
 public:
  /// Gives a sample its values, by its flag's position.
  using Describe = std::function<void(std::size_t at, Sample& sample)>;

  /// `field` is side A's, and outlives it. A map with no rows is left empty.
  Places(const Field& field, DifferenceMap map);

  /// The flags are those of the cells from number `first`. With no `describe`, it takes no samples.
  void note(std::uint64_t first, std::span<const std::uint8_t> flags, const Describe& describe,
            Evidence& evidence) const;
  std::uint32_t rank_at(const Extents& cell) const;

 private:
  using Row = std::span<const std::uint8_t>;

  std::size_t part_at(const Extents& cell, std::size_t likely) const;
  void count_squares(const Extents& cell, Row row, Evidence& evidence) const;
  void note_ranks(Extents& cell, Row row, std::size_t& part, Evidence& evidence) const;

  const Field& field_;
  DifferenceMap map_;
  std::vector<Box> boxes_;
  std::optional<BoxIndex> index_;  ///< Of those, if there are several.
};

}  // namespace perdure::analysis
