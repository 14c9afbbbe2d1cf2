#include "analysis/compare/field_pair.hpp"

#include <algorithm>
#include <map>

#include "storage/format/typing.hpp"

namespace perdure::analysis {
namespace {

constexpr std::uint64_t tile_bytes = 2 * mib;

bool has_prints(const Field& field) {
  return std::ranges::any_of(field.parts, [](const Part& part) { return part.grid.has_value(); });
}

Extents grain_of(const Field& field) { return field.array ? field.array->grain() : Extents{}; }

/// Fingerprints can be read only in their own pieces, and small parts are best read once.
bool should_lead(const Field& a, const Field& b) {
  const auto claim = [](const Field& field) {
    return std::tuple(!field.has_data(), has_prints(field), field.parts.size());
  };
  return claim(a) >= claim(b);
}

bool have_same_pieces(const Part& one, const Part& other) {
  return one.info.shape == other.info.shape && one.info.element_size == other.info.element_size &&
         one.info.ghosts_before == other.info.ghosts_before &&
         one.info.ghosts_after == other.info.ghosts_after;
}

/// Its global shape and offset, if it is a box that couldn't be joined to the others.
std::pair<Extents, Extents> lone_place(const Field& field) {
  const RegionInfo& part = field.parts.front().info;
  if (!part.is_box() || part.global_shape == field.info.shape) return {};
  return {part.global_shape, part.offset};
}

std::string link_of(const Field& field) {
  const Attributes& attributes = field.parts.front().info.attributes;
  const auto found = attributes.find("link");
  return field.info.kind == RegionKind::file && found != attributes.end() ? found->second : "";
}

}  // namespace

bool have_same_weights(const Part& one, const Part& other) {
  const auto place = [](const RegionInfo& info) {
    const Box box = box_of(info);
    return std::pair(info.is_box() ? info.global_shape : box.shape, box.start);
  };
  return place(one.info) == place(other.info);
}

std::string find_mismatch(const Field& a, const Field& b, bool any_length) {
  const auto describe = [](const Field& field) {
    if (field.parts.empty()) return field.foreign_type;
    return lone_place(field).first.empty() ? describe_shape(field.info)
                                           : describe_layout(field.parts.front().info);
  };
  Extents shape = b.info.shape;
  if (any_length && !shape.empty() && !a.info.shape.empty()) shape[0] = a.info.shape[0];
  if (a.parts.empty() || b.parts.empty() || !are_comparable(a.info.type, b.info.type) ||
      a.info.shape != shape || lone_place(a) != lone_place(b)) {
    return fmt::format("{} in A, but {} in B", describe(a), describe(b));
  }
  return link_of(a) == link_of(b) ? "" : "the symbolic links have different targets";
}

FieldPair::FieldPair(const Field& a, const Field& b, const Rules& rules, DifferenceMap map,
                     bool a_leads)
    : a_leads_(a_leads || should_lead(a, b)),
      lead_(a_leads_ ? a : b),
      other_(a_leads_ ? b : a),
      rules_(rules),
      places_(a, std::move(map)),
      lead_starts_(count_pieces(lead_)),
      other_starts_(count_pieces(other_)),
      other_has_data_(other_.has_data()),
      other_grid_(other_.global_grid()) {
  find_twins();
  if (!has_prints(lead_) && lead_.array && other_has_data_) choose_tiles();
  if (tiles_ || std::ranges::count(twins_, nullptr) > 0) other_array_ = array_of(other_);
  if (other_grid_ && (a_leads || other_array_) && pooled_judge().has_residues()) {
    other_residues_ = residues_of(other_);
  }
}

std::vector<std::uint64_t> FieldPair::count_pieces(const Field& field) {
  std::vector<std::uint64_t> starts{0};
  for (const Part& part : field.parts) {
    starts.push_back(starts.back() + (part.box().is_empty() ? 0 : piece_count(part.info)));
  }
  return starts;
}

void FieldPair::find_twins() {
  std::map<Extents, const Part*> by_start;
  for (const Part& part : other_.parts) {
    if (!part.box().is_empty()) by_start[part.start] = &part;
  }
  for (const Part& part : lead_.parts) {
    const auto found = by_start.find(part.start);
    const bool is_twin = found != by_start.end() && have_same_pieces(part, *found->second);
    twins_.push_back(part.box().is_empty() ? &part : is_twin ? found->second : nullptr);
  }
}

void FieldPair::choose_tiles() {
  Extents grain = grain_of(lead_);
  const Extents other = grain_of(other_);
  if (grain.empty() && other.empty()) return;
  grain.resize(lead_.info.shape.size(), 1);
  for (std::size_t axis = 0; axis < grain.size(); ++axis) {
    const std::uint64_t wanted = std::max(grain[axis], other.empty() ? 1 : other[axis]);
    grain[axis] = std::min(wanted, lead_.info.shape[axis]);
  }
  const std::uint64_t most_cells =
      tile_bytes / std::max(lead_.info.element_size, other_.info.element_size);
  while (cells_in(grain) > most_cells) {
    std::uint64_t& longest = *std::ranges::max_element(grain);
    longest -= longest / 2;
  }
  tiles_.emplace(whole_box(lead_.info.shape), most_cells, grain);
}

bool FieldPair::should_pool() const {
  if (!other_grid_ || lead_.global_grid() != other_grid_ ||
      lead_.info.type == ElementType::opaque || std::ranges::count(twins_, nullptr) == 0) {
    return false;
  }
  return !has_any_data() || (rules_.quick && pooled_judge().can_agree());
}

PrintJudge FieldPair::pooled_judge() const {
  return {other_grid_.value(), lead_.info.type, rules_.tolerance};
}

std::uint64_t FieldPair::units(Pass pass) const {
  if (tiles_) return tiles_->size();
  return lead_starts_.back() + (pass == Pass::totals ? other_starts_.back() : 0);
}

FieldPair::Unit FieldPair::unit_at(std::uint64_t number) const {
  const auto index = static_cast<std::size_t>(std::ranges::upper_bound(lead_starts_, number) -
                                              lead_starts_.begin() - 1);
  const Part& part = lead_.parts[index];
  const std::uint64_t piece = number - lead_starts_[index];
  const std::uint64_t cells = piece_size(part.info) / part.info.element_size;
  return {&part, twins_[index], piece, piece * cells,
          std::min(cells, cells_in(part.info.shape) - piece * cells)};
}

Status FieldPair::examine(Pass pass, std::uint64_t unit, Workspace& space,
                          Evidence& evidence) const {
  if (tiles_) return measure_tile((*tiles_)[unit], space, evidence);
  if (pass == Pass::totals) return add_total(unit, evidence);
  return pass == Pass::plain ? examine_plain(unit_at(unit), space, evidence)
                             : examine_pooled(unit_at(unit), space, evidence);
}

Status FieldPair::add_total(std::uint64_t number, Evidence& evidence) const {
  const bool is_lead = number < lead_starts_.back();
  if (!is_lead) number -= lead_starts_.back();
  const std::vector<std::uint64_t>& starts = is_lead ? lead_starts_ : other_starts_;
  const auto index =
      static_cast<std::size_t>(std::ranges::upper_bound(starts, number) - starts.begin() - 1);
  const Part& part = (is_lead ? lead_ : other_).parts[index];
  PERDURE_ASSIGN(const PiecePrint print, part.pieces->print(number - starts[index]));
  (is_lead ? evidence.lead_sums : evidence.other_sums) += print.sums;
  return {};
}

Result<std::optional<bool>> FieldPair::have_same_bytes(const Unit& unit) const {
  if (unit.twin == nullptr || lead_.info.type != other_.info.type) return std::nullopt;
  PERDURE_ASSIGN(const std::optional<Hash> one, unit.part->pieces->hash(unit.piece));
  PERDURE_ASSIGN(const std::optional<Hash> other, unit.twin->pieces->hash(unit.piece));
  return one && other ? std::optional(one == other) : std::nullopt;
}

bool FieldPair::has_data(const Unit& unit) const {
  return unit.part->has_data && (unit.twin != nullptr ? unit.twin->has_data : other_has_data_);
}

Status FieldPair::examine_plain(const Unit& unit, Workspace& space, Evidence& evidence) const {
  PERDURE_ASSIGN(const std::optional<bool> same_bytes, have_same_bytes(unit));
  if (same_bytes == true) return {};
  if (!rules_.quick && has_data(unit)) {
    Status measured = measure(unit, space, evidence);
    if (!measured.is(ErrorKind::not_found)) return measured;
  }
  const ElementType type = lead_.info.type;
  if (same_bytes == false && !unit.part->info.has_ghosts() &&
      (type == ElementType::opaque || is_integer(type))) {
    note_somewhere(unit, evidence);
    return {};
  }
  const Result<Verdict> verdict = judge_alone(unit, space, evidence);
  if (!verdict.is(ErrorKind::not_found)) PERDURE_TRY(verdict);
  if (verdict.value_or(Verdict::undecided) != Verdict::undecided) return {};
  return measure_or_give_up(unit, verdict.ok() ? "" : verdict.error().message, space, evidence);
}

Status FieldPair::examine_pooled(const Unit& unit, Workspace& space, Evidence& evidence) const {
  PERDURE_ASSIGN(const std::optional<bool> same_bytes, have_same_bytes(unit));
  if (same_bytes == true) {
    PERDURE_ASSIGN(const PiecePrint print, unit.twin->pieces->print(unit.piece));
    evidence.lead_sums += print.sums;
    return {};
  }
  PERDURE_ASSIGN(const Verdict verdict, judge_pooled(unit, space, evidence));
  return verdict == Verdict::undecided ? measure_or_give_up(unit, "", space, evidence) : Status{};
}

}  // namespace perdure::analysis
