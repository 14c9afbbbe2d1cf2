// The part of FieldPair that goes by fingerprints. A side that has none gets them from its data.

#include <fmt/format.h>

#include <algorithm>

#include "analysis/compare/field_pair.hpp"
#include "kernels/bins.hpp"
#include "storage/fingerprint/cell_runs.hpp"
#include "storage/fingerprint/elements.hpp"

namespace perdure::analysis {
namespace {

Status load_residues(const Part& part, std::uint64_t piece, Bytes& buffer,
                     std::vector<std::uint8_t>& into) {
  PERDURE_ASSIGN(const ByteView packed, part.pieces->residues(piece, buffer));
  unpack_residues(into.data(), packed.data(), into.size());
  return {};
}

void make_room_for_residues(Workspace& space, std::uint64_t floats) {
  space.lead_residues.resize(floats);
  space.other_residues.resize(floats);
  space.steps.resize(floats);
}

/// Takes the steps' share out of `gap`, and returns the largest.
int explain_by_steps(const Part& part, std::uint64_t first, Workspace& space, Sums& gap) {
  const int largest = subtract_residues(space.steps.data(), space.lead_residues.data(),
                                        space.other_residues.data(), space.steps.size());
  if (largest > 0) gap -= sum_of_steps(part.info, first, space.steps);
  return largest;
}

}  // namespace

Result<Verdict> FieldPair::judge_alone(const Unit& unit, Workspace& space,
                                       Evidence& evidence) const {
  const Part& part = *unit.part;
  if (!part.grid) return Verdict::undecided;
  const PrintJudge judge(*part.grid, lead_.info.type, rules_.tolerance);
  const bool other_has_data = unit.twin != nullptr ? unit.twin->has_data : other_has_data_;
  const bool is_printed =
      unit.twin != nullptr && unit.twin->grid && have_same_weights(part, *unit.twin);
  const bool is_computed = other_has_data && !(is_printed && unit.twin->grid == part.grid);
  if (is_computed ? part.has_data && !judge.can_agree() : !is_printed) return Verdict::undecided;

  make_room_for_residues(space, judge.has_residues() ? unit.count * floats_in(lead_.info.type) : 0);
  PERDURE_ASSIGN(const PiecePrint one, part.pieces->print(unit.piece));
  PiecePrint other;
  if (is_computed) {
    PERDURE_ASSIGN(const ByteView bytes, read_other(unit, space));
    RegionInfo like = part.info;
    like.type = other_.info.type;
    like.element_size = other_.info.element_size;
    other = print_cells(like, *part.grid, unit.first, bytes, space.other_residues);
    other.hash = hash_bytes(bytes);
  } else {
    PERDURE_ASSIGN(other, unit.twin->pieces->print(unit.piece));
  }
  const bool has_same_type = lead_.info.type == other_.info.type;
  if (has_same_type && one.hash == other.hash) return Verdict::same;

  Sums gap = one.sums;
  gap -= other.sums;
  const bool is_on_one_grid = is_computed || unit.twin->grid == part.grid;
  Verdict verdict = Verdict::undecided;
  if (lead_.info.type != ElementType::opaque &&
      (is_on_one_grid || floats_in(lead_.info.type) == 0)) {
    int largest = 0;
    if (judge.needs_residues(gap, rules_.quick)) {
      PERDURE_TRY(load_residues(part, unit.piece, space.lead, space.lead_residues));
      if (!is_computed)
        PERDURE_TRY(load_residues(*unit.twin, unit.piece, space.other, space.other_residues));
      largest = explain_by_steps(part, unit.first, space, gap);
    }
    verdict = weigh(unit, judge, gap, largest, space, evidence);
  }
  const bool bytes_decide = has_same_type && !one.has_aliases && !other.has_aliases &&
                            (rules_.tolerance.is_zero() || lead_.info.type == ElementType::opaque);
  if (verdict != Verdict::undecided || !(bytes_decide || gap.exact != 0)) return verdict;
  note_somewhere(unit, evidence);
  return Verdict::different;
}

Result<Verdict> FieldPair::judge_pooled(const Unit& unit, Workspace& space,
                                        Evidence& evidence) const {
  const Part& part = *unit.part;
  const PrintJudge judge = pooled_judge();
  make_room_for_residues(space, judge.has_residues() ? unit.count * floats_in(lead_.info.type) : 0);
  Part weighed = part;
  weighed.info = placed(part, lead_);
  PiecePrint print;
  if (part.grid == other_grid_ && have_same_weights(part, weighed)) {
    PERDURE_ASSIGN(print, part.pieces->print(unit.piece));
    if (judge.has_residues())
      PERDURE_TRY(load_residues(part, unit.piece, space.lead, space.lead_residues));
  } else {
    PERDURE_ASSIGN(const ByteView bytes, part.pieces->read(unit.piece, space.lead));
    print = print_cells(weighed.info, *other_grid_, unit.first, bytes, space.lead_residues);
  }
  int largest = 0;
  if (judge.has_residues()) {
    if (part.info.has_ghosts()) std::ranges::fill(space.other_residues, 0);
    PERDURE_TRY(read_like(*other_residues_, part, unit.first,
                          std::as_writable_bytes(std::span(space.other_residues))));
    largest = explain_by_steps(weighed, unit.first, space, print.sums);
  }
  evidence.lead_sums += print.sums;
  return weigh(unit, judge, {}, largest, space, evidence);
}

Verdict FieldPair::weigh(const Unit& unit, const PrintJudge& judge, const Sums& gap, int largest,
                         Workspace& space, Evidence& evidence) const {
  const Verdict verdict = judge.verdict(gap, largest);
  if (verdict == Verdict::undecided) return verdict;
  evidence.is_measured &= verdict == Verdict::same && !judge.has_residues();
  evidence.spread.add({.max_abs = judge.at_least(gap, largest)});
  evidence.at_most = std::max(evidence.at_most, judge.at_most(gap, largest));
  if (verdict == Verdict::same) return verdict;

  space.flags.resize(unit.count);
  const std::uint64_t flagged = largest > 0 ? judge.flag(space.steps, space.flags) : 0;
  if (flagged == 0) {
    note_somewhere(unit, evidence);
    return verdict;
  }
  evidence.add_verdict(verdict);
  evidence.spread.differing += flagged;
  for_each_run(placed(*unit.part, lead_), unit.first, unit.count, [&](const CellRun& run) {
    places_.note(
        run.index, std::span(space.flags).subspan(run.offset, run.count),
        [](std::size_t /*at*/, Sample& /*sample*/) {}, evidence);
  });
  return verdict;
}

/// For a unit that is known to differ, but not where.
void FieldPair::note_somewhere(const Unit& unit, Evidence& evidence) const {
  std::optional<std::uint64_t> first;
  std::uint64_t last = 0;
  for_each_run(placed(*unit.part, lead_), unit.first, unit.count, [&](const CellRun& run) {
    first = first.value_or(run.index);
    last = run.index + run.count - 1;
  });
  const Extents& shape = lead_.info.shape;
  const std::string where = fmt::format(
      "fingerprints show a difference between cells [{}] and [{}]",
      fmt::join(cell_at(shape, first.value_or(0)), ", "), fmt::join(cell_at(shape, last), ", "));
  evidence.add_unmeasured(Verdict::different, first == last ? "" : where);
  ++evidence.spread.differing;
  const Part* of_a = a_leads_                   ? unit.part
                     : other_.parts.size() == 1 ? other_.parts.data()
                                                : unit.twin;
  if (of_a != nullptr) evidence.ranks.insert(of_a->rank);
}

}  // namespace perdure::analysis
