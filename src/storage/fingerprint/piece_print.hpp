#pragma once

// The fingerprint of one piece of a region. docs/design.md says why it decides what it does.

#include <cstdint>

#include "storage/fingerprint/grid.hpp"
#include "storage/format/region.hpp"

namespace perdure {

/// Hashes of values and their places in the global array. They add up, so the totals of two runs
/// can be compared however each was cut into ranks and pieces.
struct Sums {
  std::uint64_t bins = 0;   ///< Linear in the values' bins.
  std::uint64_t exact = 0;  ///< Of what agrees only with itself: integers, NaN and infinities.
  std::uint64_t loose = 0;  ///< Of the floats that the grid has no narrow enough bin for.

  Sums& operator+=(const Sums& other);
  Sums& operator-=(const Sums& other);
  bool operator==(const Sums&) const = default;
};

struct PiecePrint {
  Hash hash;  ///< Of its bytes, ghosts included, as a chunk's is.
  Sums sums;  ///< Without ghosts.
  /// Other bytes might be the same values: it has a ghost, a NaN or -0, or is of booleans.
  bool has_aliases = false;

  bool operator==(const PiecePrint&) const = default;
};

/// The bytes in each piece of a region but the last, which are those of a store's chunk.
std::uint64_t piece_size(const RegionInfo& region);
std::uint64_t piece_count(const RegionInfo& region);

/// Half a byte for each float of a piece of that many bytes; 0 for other types or an exact grid.
std::uint64_t residue_size(const RegionInfo& region, const Grid& grid, std::uint64_t bytes);

/// `bytes` is piece number `piece`, at any alignment, and `hash` its hash. `residues` has
/// residue_size bytes. The thread's floating-point modes and traps have no effect.
PiecePrint take_print(const RegionInfo& region, const Grid& grid, std::uint64_t piece,
                      ByteView bytes, const Hash& hash, MutableBytes residues);

/// The same for any whole elements, from cell number `first`, and with no hash. Each float gets a
/// byte of `residues`, unless that is empty for an exact grid.
PiecePrint print_cells(const RegionInfo& region, const Grid& grid, std::uint64_t first,
                       ByteView bytes, std::span<std::uint8_t> residues);

/// What Sums::bins would be if those floats, from cell number `first`, had these bins.
Sums sum_of_steps(const RegionInfo& region, std::uint64_t first,
                  std::span<const std::int8_t> steps);

}  // namespace perdure
