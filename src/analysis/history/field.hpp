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
  /// Checked bytes, in `buffer`. `not_found` if the data is gone.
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
};

/// A field's data in boxes. `not_found` for a box whose data is gone.
std::shared_ptr<Array> array_of(const Field& field);

}  // namespace perdure::analysis
