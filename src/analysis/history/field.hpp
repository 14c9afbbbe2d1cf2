#pragma once

// One array of one version, as a comparison sees it: its data, its fingerprints, or both.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "storage/arrays/array.hpp"
#include "storage/fingerprint/piece_print.hpp"

namespace perdure::analysis {

/// One rank's region, in the pieces that fingerprints are of. Thread-safe.
class Pieces {
 public:
  virtual ~Pieces() = default;

  /// The hash of a piece's bytes, if that is known without reading them.
  virtual Result<std::optional<Hash>> hash(std::uint64_t piece) = 0;
  /// Checked bytes, in `buffer`. `not_found` if the data is gone or has changed.
  virtual Result<ByteView> read(std::uint64_t piece, Bytes& buffer) = 0;
  /// These two require a Part::grid.
  virtual Result<PiecePrint> print(std::uint64_t piece) = 0;
  virtual Result<ByteView> residues(std::uint64_t piece, Bytes& buffer) = 0;
};

struct Part {
  std::uint32_t rank = 0;
  RegionInfo info;  ///< As its rank has it, so a part of a list isn't a box.
  Extents start;    ///< Of its first cell that isn't a ghost, in the field.
  std::shared_ptr<Pieces> pieces;
  bool has_data = false;
  std::optional<Grid> grid;  ///< Of its fingerprints, if it has any.

  Box box() const { return {start, box_of(info).shape}; }
};

struct Field {
  RegionInfo info;                    ///< Of the whole: neither a box nor a list.
  std::optional<std::uint32_t> rank;  ///< Set where each of several ranks has one of that name.
  std::vector<Part> parts;            ///< They don't overlap. See History::open for gaps.
  /// Set where reading boxes from here is cheaper than putting them together from pieces.
  std::shared_ptr<Array> array;
  std::string foreign_type;  ///< Set, with no parts, if its elements can't be read.
  std::string keyed_by;      ///< The region with the ids of its rows, if there is one.

  bool has_data() const;
  /// That of all its parts' fingerprints, if their sums are by its own indices.
  std::optional<Grid> global_grid() const;
};

/// A part as a box in its field.
RegionInfo placed(const Part& part, const Field& field);

/// A field's data in boxes. `not_found` for a box whose data is gone.
std::shared_ptr<Array> array_of(const Field& field);
/// The same for its residues, of which an element has a byte for each float.
std::shared_ptr<Array> residues_of(const Field& field);

/// Reads `into` full, with a part's cells from number `first`, out of the whole array. Ghosts are
/// left as they are.
Status read_like(Array& array, const Part& part, std::uint64_t first, MutableBytes into);

}  // namespace perdure::analysis
