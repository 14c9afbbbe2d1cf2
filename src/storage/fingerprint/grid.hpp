#pragma once

// The bins that fingerprints sort values into, and what a distance between bins proves.

#include <cstdint>

#include "base/result.hpp"
#include "storage/format/encoding.hpp"

namespace perdure {

/// Two values agree when |a - b| <= atol + rtol * max(|a|, |b|).
struct Tolerance {
  double atol = 0;
  double rtol = 0;

  bool is_zero() const { return atol == 0 && rtol == 0; }
  bool operator==(const Tolerance&) const = default;
};

/// What it proves, at some tolerance, that two values' bins are a number of bins apart.
struct Proofs {
  int agree_up_to = -1;         ///< -1 if not even one bin is narrow enough.
  int differ_from = INT32_MAX;  ///< At least 1.
};

struct Grid {
  enum class Kind : std::uint8_t {
    exact = 0,     ///< Each value is its own bin, and there are no residues.
    absolute = 1,  ///< Bins of `width`, a power of two.
    relative = 2,  ///< Bins that widen with |x| + `shift`: `width` units in its last place.
  };

  Kind kind = Kind::exact;
  double width = 0;
  double shift = 0;

  /// The grid whose residues decide most at that tolerance.
  static Grid fitting(const Tolerance& tolerance);

  Proofs proofs(const Tolerance& tolerance, bool is_complex) const;

  bool operator==(const Grid&) const = default;
};

void encode(Encoder& out, const Grid& grid);
/// See `in` for whether it was a grid.
Grid decode_grid(Decoder& in);

}  // namespace perdure
