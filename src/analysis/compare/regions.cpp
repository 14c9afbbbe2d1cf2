#include "analysis/compare/regions.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

#include "base/threads.hpp"

namespace perdure::analysis {
namespace {

using Pass = FieldPair::Pass;

/// So that each thread reads some megabytes in a row.
constexpr std::uint64_t units_in_batch = 16;
/// Each has a few megabytes of buffers.
constexpr std::size_t most_threads = 16;

/// A region while it is compared.
struct Inquiry {
  RegionFindings findings;
  std::deque<FieldPair> pairs;
  std::optional<Pass> next;
  Evidence known;  ///< From its description alone.
  Evidence found;
  Sums other_total;
  std::atomic<bool> is_different = false;
};

/// One pair's units, among all those of a round.
struct Stint {
  Inquiry* inquiry = nullptr;
  const FieldPair* pair = nullptr;
  std::size_t position = 0;  ///< Among its region's pairs, which are in the order of the ranks.
  std::uint64_t first = 0;
};

DifferenceMap map_of(const RegionSides& sides) {
  if (!sides.a.front()->rank) return map_for(sides.a.front()->info.shape);
  std::uint64_t most_cells = 0;
  for (const Field* field : sides.a) most_cells = std::max(most_cells, cells_in(field->info.shape));
  return map_for_ranks(*sides.a.back()->rank + 1, most_cells);
}

void pair_fields(const RegionSides& sides, const RegionOptions& options, Inquiry& inquiry) {
  Evidence& known = inquiry.known;
  if (sides.a.empty() || sides.b.empty()) {
    return known.add_unmeasured(Verdict::different, sides.a.empty() ? "only in B" : "only in A");
  }
  const auto rank_of = [](const Field* field) { return field->rank; };
  if (!std::ranges::equal(sides.a, sides.b, {}, rank_of, rank_of)) {
    const auto spread = [](const std::vector<const Field*>& fields) {
      return fields[0]->rank ? fmt::format("one on each of {} ranks", fields.size()) : "one array";
    };
    return known.add_unmeasured(
        Verdict::different, fmt::format("{} in A, but {} in B", spread(sides.a), spread(sides.b)));
  }
  if (sides.a[0]->parts.empty() && sides.b[0]->parts.empty()) {
    return known.add_unmeasured(Verdict::undecided,
                                "its type can't be compared: " + sides.a[0]->foreign_type);
  }
  if (options.with_maps) inquiry.findings.map = map_of(sides);
  for (std::size_t index = 0; index < sides.a.size(); ++index) {
    const Field& a = *sides.a[index];
    if (const std::string mismatch = find_mismatch(a, *sides.b[index]); !mismatch.empty()) {
      known.add_unmeasured(Verdict::different,
                           a.rank ? fmt::format("rank {} has {}", *a.rank, mismatch) : mismatch);
      if (a.rank) known.ranks.insert(*a.rank);
      continue;
    }
    inquiry.pairs.emplace_back(a, *sides.b[index], options.rules, inquiry.findings.map);
  }
  if (inquiry.pairs.empty() || (options.rules.quick && known.verdict == Verdict::different)) return;
  inquiry.next = sides.a.size() == 1 && inquiry.pairs[0].should_pool() ? Pass::totals : Pass::plain;
}

void choose_next_pass(Inquiry& inquiry, bool quick) {
  const Pass done = *std::exchange(inquiry.next, std::nullopt);
  if (done == Pass::plain) return;
  const FieldPair& pair = inquiry.pairs[0];
  const PrintJudge judge = pair.pooled_judge();
  Evidence& found = inquiry.found;
  if (done == Pass::totals) {
    inquiry.other_total = found.other_sums;
    Sums gap = found.lead_sums;
    gap -= found.other_sums;
    if (judge.needs_residues(gap, quick)) {
      inquiry.next = Pass::pooled;
      return;
    }
    found.is_measured = !judge.has_residues();
    found.at_most = judge.at_most(gap, 0);
  } else if (quick && found.verdict == Verdict::different) {
    // Residues bound nothing until the totals have confirmed their steps.
    return found.add_unmeasured(Verdict::different, "");
  }
  close_pool(judge, inquiry.other_total, found);
  if (found.verdict == Verdict::undecided && pair.has_any_data()) inquiry.next = Pass::plain;
}

/// Each region's next pass, shared among the threads of all processes.
class Round {
 public:
  Round(std::deque<Inquiry>& inquiries, const RegionOptions& options) : options_(options) {
    for (Inquiry& inquiry : inquiries) {
      view_.number(inquiry.next ? 1 + static_cast<std::uint64_t>(*inquiry.next) : 0);
      if (!inquiry.next) continue;
      // The processes add up their sums, and may have found fingerprints that were taken anew.
      if (inquiry.next != Pass::plain) encode(view_, inquiry.pairs[0].pooled_grid());
      inquiry.found = {};
      evidence_.push_back(&inquiry.found);
      for (std::size_t index = 0; index < inquiry.pairs.size(); ++index) {
        stints_.push_back({&inquiry, &inquiry.pairs[index], index});
      }
    }
    // Rank by rank, so that a shard is opened once.
    std::ranges::stable_sort(stints_, {}, &Stint::position);
    for (Stint& stint : stints_) {
      stint.first = units_;
      units_ += stint.pair->units(*stint.inquiry->next);
      view_.number(units_);
    }
  }

  bool is_empty() const { return stints_.empty(); }
  const Bytes& view() const { return view_.bytes(); }

  Status run(const Team& team) {
    const std::uint64_t first = units_ * team.rank() / team.size();
    const std::uint64_t end = units_ * (team.rank() + 1) / team.size();
    const std::uint64_t batches = (end - first + units_in_batch - 1) / units_in_batch;
    std::vector<Workspace> spaces(std::clamp<std::size_t>(options_.threads, 1, most_threads));
    const auto take_batch = [&](std::size_t batch, std::size_t thread) {
      if (thread == 0 && options_.on_progress) {
        options_.on_progress(static_cast<double>(batch) / static_cast<double>(batches));
      }
      const std::uint64_t from = first + batch * units_in_batch;
      return take(from, std::min(from + units_in_batch, end), spaces[thread]);
    };
    PERDURE_TRY(team.agree(parallel_for(batches, spaces.size(), take_batch)));
    return team.add_up(evidence_);
  }

 private:
  Status take(std::uint64_t unit, std::uint64_t end, Workspace& space) {
    while (unit < end) {
      const auto after = std::ranges::upper_bound(stints_, unit, {}, &Stint::first);
      const Stint& stint = after[-1];
      Inquiry& inquiry = *stint.inquiry;
      Evidence evidence;
      for (; unit < end && (after == stints_.end() || unit < after->first); ++unit) {
        if (options_.rules.quick && inquiry.is_different) {
          evidence.add_unmeasured(Verdict::same);
          continue;
        }
        PERDURE_TRY(stint.pair->examine(*inquiry.next, unit - stint.first, space, evidence));
        if (evidence.verdict == Verdict::different) inquiry.is_different = true;
      }
      const std::lock_guard lock(mutex_);
      inquiry.found.add(evidence);
    }
    return {};
  }

  const RegionOptions& options_;
  std::vector<Stint> stints_;
  std::vector<Evidence*> evidence_;
  std::uint64_t units_ = 0;
  Encoder view_;
  std::mutex mutex_;
};

}  // namespace

RegionFindings describe_region(const RegionSides& sides) {
  const std::vector<const Field*>& fields = sides.a.empty() ? sides.b : sides.a;
  const Field& first = *fields.front();
  RegionFindings findings{.name = first.info.name};
  findings.type = first.parts.empty() ? first.foreign_type : std::string(name_of(first.info.type));
  if (!first.rank) findings.shape = first.info.shape;
  for (const Field* field : fields)
    findings.values += field->parts.empty() ? 0 : cells_in(field->info.shape);
  return findings;
}

void close_pool(const PrintJudge& judge, const Sums& other_total, Evidence& evidence) {
  Sums gap = evidence.lead_sums;
  gap -= other_total;
  const Verdict verdict = judge.verdict(gap, 0);
  if (gap == Sums{} && (verdict == Verdict::same || evidence.verdict != Verdict::same)) return;
  if (verdict == Verdict::different) {
    const bool is_placed = evidence.spread.differing > 0;
    evidence.spread.add({is_placed ? 0U : 1U, judge.at_least(gap, 0)});
    evidence.add_unmeasured(verdict,
                            is_placed ? "" : "fingerprints show a difference, but not where");
  } else {
    evidence.add_unmeasured(verdict, "fingerprints can't decide, and the data is gone");
  }
}

Result<std::vector<RegionFindings>> compare_regions(std::span<const RegionSides> regions,
                                                    const RegionOptions& options,
                                                    const Team& team) {
  std::deque<Inquiry> inquiries;
  for (const RegionSides& sides : regions) {
    Inquiry& inquiry = inquiries.emplace_back();
    inquiry.findings = describe_region(sides);
    pair_fields(sides, options, inquiry);
  }
  while (true) {
    Round round(inquiries, options);
    PERDURE_TRY(team.check_same_view(round.view()));
    if (round.is_empty()) break;
    PERDURE_TRY(round.run(team));
    for (Inquiry& inquiry : inquiries) {
      if (inquiry.next) choose_next_pass(inquiry, options.rules.quick);
    }
  }
  std::vector<RegionFindings> all;
  for (Inquiry& inquiry : inquiries) {
    inquiry.found.add(inquiry.known);
    inquiry.found.conclude(inquiry.findings);
    all.push_back(std::move(inquiry.findings));
  }
  return all;
}

}  // namespace perdure::analysis
