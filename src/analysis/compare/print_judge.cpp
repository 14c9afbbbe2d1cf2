#include "analysis/compare/print_judge.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "storage/fingerprint/elements.hpp"

namespace perdure::analysis {
namespace {

/// Steps that explain nothing are wrong somewhere, by a multiple of 16.
int least_true_step(const Sums& gap, int largest) { return gap.bins == 0 ? largest : 8; }

}  // namespace

PrintJudge::PrintJudge(const Grid& grid, ElementType type, const Tolerance& tolerance)
    : grid_(grid),
      floats_(floats_in(type)),
      has_residues_(floats_ > 0 && grid.kind != Grid::Kind::exact),
      is_exact_(tolerance.is_zero()),
      proofs_(grid.proofs(tolerance, floats_ == 2)) {}

bool PrintJudge::needs_residues(const Sums& gap, bool quick) const {
  return has_residues_ && gap.bins != 0 && !(quick && (gap.exact != 0 || is_exact_));
}

Verdict PrintJudge::verdict(const Sums& gap, int largest) const {
  if (gap.exact != 0 || (is_exact_ && gap.loose != 0) ||
      least_true_step(gap, largest) >= proofs_.differ_from) {
    return Verdict::different;
  }
  const bool is_near = !has_residues_ || largest <= proofs_.agree_up_to;
  return gap == Sums{} && is_near ? Verdict::same : Verdict::undecided;
}

double PrintJudge::at_least(const Sums& gap, int largest) const {
  if (!has_residues_ || grid_.kind != Grid::Kind::absolute) return 0;
  // With no tolerance the residues may not have been read, and any step would leave that gap.
  if (is_exact_ && largest == 0) return 0;
  return std::max(least_true_step(gap, largest) - 1, 0) * grid_.width;
}

double PrintJudge::at_most(const Sums& gap, int largest) const {
  if (gap != Sums{} || (has_residues_ && grid_.kind != Grid::Kind::absolute)) {
    return std::numeric_limits<double>::infinity();
  }
  return has_residues_ ? (largest + 1) * grid_.width * (floats_ == 2 ? 1.5 : 1) : 0;
}

std::uint64_t PrintJudge::flag(std::span<const std::int8_t> steps,
                               std::span<std::uint8_t> flags) const {
  std::uint64_t count = 0;
  for (std::size_t at = 0; at < flags.size(); ++at) {
    const int step =
        std::max(std::abs(steps[at * floats_]), std::abs(steps[(at + 1) * floats_ - 1]));
    flags[at] = step >= proofs_.differ_from ? 1 : 0;
    count += flags[at];
  }
  return count;
}

}  // namespace perdure::analysis
