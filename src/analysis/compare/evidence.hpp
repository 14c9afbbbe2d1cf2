#pragma once

#include <set>
#include <string>
#include <vector>

#include "analysis/compare/findings.hpp"
#include "kernels/floats.hpp"
#include "storage/fingerprint/piece_print.hpp"

namespace perdure::analysis {

/// What is known about some of a region's cells. Threads and processes each gather their own, and
/// add it up.
struct Evidence {
  Spread spread;                    ///< Of the cells that were read, and what fingerprints prove.
  Verdict verdict = Verdict::same;  ///< The worst of any cell.
  bool is_measured = true;          ///< Every cell was read, or is identical.
  double at_most = 0;               ///< A bound on the distance of those that weren't.
  std::string reason;               ///< One reason for the verdict, if it needs any.
  Sums lead_sums;                   ///< See FieldPair::Pass.
  Sums other_sums;
  std::set<std::uint32_t> ranks;
  std::vector<Sample> samples;
  std::vector<std::uint64_t> squares;  ///< As DifferenceMap::counts.

  void add(const Evidence& other);
  void add_verdict(Verdict other, const std::string& why = {});
  /// For cells about whose distance nothing more is known.
  void add_unmeasured(Verdict other, const std::string& why = {});

  /// Whether a sample at that cell would be among the first few.
  bool wants_sample(const Extents& cell) const;
  void add_sample(Sample sample);

  /// Fills in all that doesn't come from the region's description.
  void conclude(RegionFindings& findings) const;
};

void encode(Encoder& out, const Evidence& evidence);
Evidence decode_evidence(Decoder& in);

}  // namespace perdure::analysis
