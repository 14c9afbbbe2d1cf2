// The part of FieldPair that reads both sides' values.

#include <algorithm>

#include "analysis/compare/field_pair.hpp"
#include "storage/fingerprint/cell_runs.hpp"

namespace perdure::analysis {

Result<ByteView> FieldPair::read_other(const Unit& unit, Workspace& space) const {
  if (unit.twin != nullptr) return unit.twin->pieces->read(unit.piece, space.other);
  space.other.resize(unit.count * other_.info.element_size);
  PERDURE_TRY(read_like(*other_array_, *unit.part, unit.first, space.other));
  return space.other;
}

Status FieldPair::measure(const Unit& unit, Workspace& space, Evidence& evidence) const {
  PERDURE_TRY(unit.part->pieces->read(unit.piece, space.lead));
  PERDURE_TRY(read_other(unit, space));
  measure_runs(placed(*unit.part, lead_), unit.first, unit.count, space, evidence);
  return {};
}

Status FieldPair::measure_tile(const Box& tile, Workspace& space, Evidence& evidence) const {
  const std::uint64_t count = cells_in(tile.shape);
  space.lead.resize(count * lead_.info.element_size);
  space.other.resize(count * other_.info.element_size);
  PERDURE_TRY(lead_.array->read(tile, space.lead));
  PERDURE_TRY(other_array_->read(tile, space.other));
  measure_runs({.shape = tile.shape, .global_shape = lead_.info.shape, .offset = tile.start}, 0,
               count, space, evidence);
  return {};
}

void FieldPair::measure_runs(const RegionInfo& box, std::uint64_t first, std::uint64_t count,
                             Workspace& space, Evidence& evidence) const {
  Values a{lead_.info.type, space.lead.data()};
  Values b{other_.info.type, space.other.data()};
  if (!a_leads_) std::swap(a, b);
  space.flags.resize(count);
  for_each_run(box, first, count, [&](const CellRun& run) {
    const std::span flags = std::span(space.flags).first(run.count);
    const Spread spread =
        compare_values(a.from(run.offset), b.from(run.offset), rules_.tolerance, flags);
    evidence.spread.add(spread);
    if (spread.differing == 0) return;
    evidence.add_verdict(Verdict::different);
    const auto describe = [&](std::size_t at, Sample& sample) {
      sample.a = a.text(run.offset + at);
      sample.b = b.text(run.offset + at);
    };
    places_.note(run.index, flags, describe, evidence);
  });
}

Status FieldPair::measure_or_give_up(const Unit& unit, std::string why, Workspace& space,
                                     Evidence& evidence) const {
  if (has_data(unit)) {
    Status measured = measure(unit, space, evidence);
    if (!measured.is(ErrorKind::not_found)) return measured;
    why = measured.error().message;
  } else if (why.empty()) {
    const bool other_has_data = unit.twin != nullptr ? unit.twin->has_data : other_has_data_;
    const char* gone = unit.part->has_data == other_has_data ? "both sides"
                       : unit.part->has_data == a_leads_     ? "B"
                                                             : "A";
    why = fmt::format("fingerprints can't decide, and the data of {} is gone", gone);
  }
  evidence.add_unmeasured(Verdict::undecided, why);
  return {};
}

}  // namespace perdure::analysis
