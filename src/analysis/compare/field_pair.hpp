#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "analysis/compare/places.hpp"
#include "analysis/compare/print_judge.hpp"
#include "analysis/compare/values.hpp"
#include "storage/arrays/tiles.hpp"

namespace perdure::analysis {

struct Rules {
  Tolerance tolerance;
  bool quick = false;
};

/// What one thread reuses from unit to unit.
struct Workspace {
  Bytes lead;
  Bytes other;
  std::vector<std::uint8_t> lead_residues;
  std::vector<std::uint8_t> other_residues;
  std::vector<std::int8_t> steps;
  std::vector<std::uint8_t> flags;
};

/// Two fields of one shape, compared in units that any thread or process may take. A unit is a
/// piece of one of them, the *lead*, and the same cells of the other. Thread-safe.
class FieldPair {
 public:
  /// Fingerprints that are cut differently are hashed against each other only as wholes.
  enum class Pass : std::uint8_t {
    plain,   ///< Each unit is decided alone.
    totals,  ///< Adds up each side's sums, and decides nothing.
    /// Goes by residues. That holds if `lead_sums`, which is what the other's sums would then be,
    /// turns out to be their total.
    pooled,
  };

  /// Both outlive it. With `a_leads`, side A may have only some of its parts.
  FieldPair(const Field& a, const Field& b, const Rules& rules, DifferenceMap map,
            bool a_leads = false);

  /// Whether `totals` and `pooled` would tell more than `plain`, or read less.
  bool should_pool() const;
  /// For those two passes.
  PrintJudge pooled_judge() const;
  const Grid& pooled_grid() const { return other_grid_.value(); }
  bool has_any_data() const { return lead_.has_data() || other_.has_data(); }

  std::uint64_t units(Pass pass) const;
  Status examine(Pass pass, std::uint64_t unit, Workspace& space, Evidence& evidence) const;

 private:
  struct Unit {
    const Part* part = nullptr;
    const Part* twin = nullptr;  ///< The other's part, if its pieces have the same cells.
    std::uint64_t piece = 0;
    std::uint64_t first = 0;  ///< In the part's own cells.
    std::uint64_t count = 0;
  };

  /// Where each part's pieces start, if all are counted in turn, and then their number.
  static std::vector<std::uint64_t> count_pieces(const Field& field);
  void find_twins();
  void choose_tiles();
  Unit unit_at(std::uint64_t number) const;

  Status add_total(std::uint64_t number, Evidence& evidence) const;
  Status examine_plain(const Unit& unit, Workspace& space, Evidence& evidence) const;
  Status examine_pooled(const Unit& unit, Workspace& space, Evidence& evidence) const;
  Result<std::optional<bool>> have_same_bytes(const Unit& unit) const;
  bool has_data(const Unit& unit) const;

  // In field_pair_data.cpp.
  Result<ByteView> read_other(const Unit& unit, Workspace& space) const;
  Status measure(const Unit& unit, Workspace& space, Evidence& evidence) const;
  Status measure_tile(const Box& tile, Workspace& space, Evidence& evidence) const;
  void measure_runs(const RegionInfo& box, std::uint64_t first, std::uint64_t count,
                    Workspace& space, Evidence& evidence) const;
  Status measure_or_give_up(const Unit& unit, std::string why, Workspace& space,
                            Evidence& evidence) const;

  // In field_pair_prints.cpp. Evidence is added only with a verdict that isn't `undecided`.
  Result<Verdict> judge_alone(const Unit& unit, Workspace& space, Evidence& evidence) const;
  Result<Verdict> judge_pooled(const Unit& unit, Workspace& space, Evidence& evidence) const;
  Verdict weigh(const Unit& unit, const PrintJudge& judge, const Sums& gap, int largest,
                Workspace& space, Evidence& evidence) const;
  void note_somewhere(const Unit& unit, Evidence& evidence) const;

  bool a_leads_;
  const Field& lead_;
  const Field& other_;
  Rules rules_;
  Places places_;
  std::vector<std::uint64_t> lead_starts_;
  std::vector<std::uint64_t> other_starts_;
  std::vector<const Part*> twins_;
  bool other_has_data_;
  std::optional<Grid> other_grid_;
  std::shared_ptr<Array> other_array_;
  std::shared_ptr<Array> other_residues_;
  std::optional<Tiles> tiles_;  ///< The units instead, if the lead isn't stored in rows.
};

/// Whether the sums of two parts with the same cells go by the same places.
bool have_same_weights(const Part& one, const Part& other);

/// Why two fields can't be compared cell by cell, or "" if they can. With `any_length`, their first
/// dimensions may differ.
std::string find_mismatch(const Field& a, const Field& b, bool any_length = false);

}  // namespace perdure::analysis
