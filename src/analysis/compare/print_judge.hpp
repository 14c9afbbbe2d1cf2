#pragma once

#include <span>

#include "analysis/compare/findings.hpp"
#include "storage/fingerprint/piece_print.hpp"

namespace perdure::analysis {

/// What fingerprints on one grid prove at one tolerance.
class PrintJudge {
 public:
  PrintJudge(const Grid& grid, ElementType type, const Tolerance& tolerance);

  bool has_residues() const { return has_residues_; }
  /// Whether they can show that values agree, and so spare reading them.
  bool can_agree() const { return !has_residues_ || proofs_.agree_up_to >= 0; }

  /// Whether `gap`, the difference of two sides' sums, leaves anything for residues to tell.
  bool needs_residues(const Sums& gap, bool quick) const;
  /// `gap` is what the steps between the residues don't explain, and `largest` their largest.
  Verdict verdict(const Sums& gap, int largest) const;

  /// Bounds on the largest distance. The upper one is infinite if there is none.
  double at_least(const Sums& gap, int largest) const;
  double at_most(const Sums& gap, int largest) const;

  /// Flags each element whose steps prove that it differs, and returns how many do.
  std::uint64_t flag(std::span<const std::int8_t> steps, std::span<std::uint8_t> flags) const;

 private:
  Grid grid_;
  std::size_t floats_;
  bool has_residues_;
  bool is_exact_;  ///< Any two values that aren't the same differ.
  Proofs proofs_;
};

}  // namespace perdure::analysis
