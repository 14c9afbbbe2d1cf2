#include "analysis/compare/particles.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>

#include "analysis/compare/buckets.hpp"
#include "base/text.hpp"
#include "kernels/bins.hpp"
#include "storage/fingerprint/elements.hpp"
#include "storage/format/typing.hpp"

namespace perdure::analysis {
namespace {

constexpr std::uint64_t rows_read_bytes = 2 * mib;

/// One side's particles, as records: the number of the row, and then that row of each field.
class Species {
 public:
  Species(std::vector<const Field*> fields, char side) : fields_(std::move(fields)), side_(side) {
    for (const Field* field : fields_) {
      const Extents& shape = field->info.shape;
      // Ids that are a scalar have no rows, and check_ids refuses them.
      cells_.push_back(shape.empty() ? 0 : cells_in({shape.begin() + 1, shape.end()}));
      starts_.push_back(starts_.back() + cells_.back() * field->info.element_size);
    }
  }

  std::uint64_t count() const { return fields_[0]->info.shape[0]; }
  /// With the index that is made for them.
  std::uint64_t memory_bytes() const { return count() * (record_size() + sizeof(Entry)); }
  std::uint64_t cells(std::size_t field) const { return cells_[field]; }
  Values values(const std::byte* record, std::size_t field) const {
    return {fields_[field]->info.type, record + starts_[field]};
  }
  static std::uint64_t row_of(const std::byte* record) {
    std::uint64_t row = 0;
    std::memcpy(&row, record, sizeof row);
    return row;
  }

  Status check_ids() const {
    if (is_integer(fields_[0]->info.type) && cells_[0] == 1) return {};
    return make_error(ErrorKind::mismatch,
                      "ids must be one integer for each particle, but {} is {} in {}",
                      in_quotes(fields_[0]->info.name), describe_shape(fields_[0]->info), side_);
  }

  /// Takes those whose ids fall to this process.
  Status sort_into(Buckets& buckets, std::uint64_t bucket_count, const Team& team) const {
    std::vector<std::shared_ptr<Array>> arrays;
    for (const Field* field : fields_) arrays.push_back(array_of(*field));
    const std::uint64_t step = std::max<std::uint64_t>(rows_read_bytes / record_size(), 1);
    Bytes records;
    for (std::uint64_t first = 0; first < count(); first += step) {
      records.resize(std::min(step, count() - first) * record_size());
      PERDURE_TRY(read_records(arrays, first, records));
      // An id that is everywhere would fill its bucket past any bound before it was noticed.
      if (bucket_count > 1) PERDURE_TRY(index(records));
      for (std::size_t at = 0; at < records.size(); at += record_size()) {
        const std::uint64_t lot = mix_bits(static_cast<std::uint64_t>(id_of(&records[at])));
        if (lot % team.size() != team.rank()) continue;
        PERDURE_TRY(buckets.add(lot / team.size() % bucket_count,
                                ByteView(records).subspan(at, record_size())));
      }
    }
    return {};
  }

  struct Entry {
    WideInteger id = 0;
    const std::byte* record = nullptr;
  };

  Result<std::vector<Entry>> index(const Bytes& records) const {
    std::vector<Entry> entries;
    entries.reserve(records.size() / record_size());
    for (std::size_t at = 0; at < records.size(); at += record_size()) {
      entries.push_back({id_of(&records[at]), &records[at]});
    }
    std::ranges::sort(entries, {}, &Entry::id);
    const auto twice = std::ranges::adjacent_find(entries, {}, &Entry::id);
    if (twice == entries.end()) return entries;
    return make_error(ErrorKind::mismatch, "cannot match particles by {}: {} has the id {} twice",
                      in_quotes(fields_[0]->info.name), side_, values(twice->record, 0).text(0));
  }

 private:
  std::uint64_t record_size() const { return starts_.back(); }
  WideInteger id_of(const std::byte* record) const {
    return integer_at(fields_[0]->info.type, record + starts_[0], 0);
  }

  Status read_records(const std::vector<std::shared_ptr<Array>>& arrays, std::uint64_t first,
                      Bytes& records) const {
    const std::uint64_t rows = records.size() / record_size();
    for (std::uint64_t row = first; row < first + rows; ++row) {
      std::memcpy(&records[(row - first) * record_size()], &row, sizeof row);
    }
    Bytes read;
    for (std::size_t field = 0; field < fields_.size(); ++field) {
      const std::uint64_t size = starts_[field + 1] - starts_[field];
      if (size == 0) continue;
      Box box = whole_box(fields_[field]->info.shape);
      box.start[0] = first;
      box.shape[0] = rows;
      read.resize(rows * size);
      PERDURE_TRY(arrays[field]->read(box, read));
      for (std::uint64_t row = 0; row < rows; ++row) {
        std::memcpy(&records[row * record_size() + starts_[field]], &read[row * size], size);
      }
    }
    return {};
  }

  std::vector<const Field*> fields_;
  char side_;
  std::vector<std::uint64_t> cells_;
  std::vector<std::uint64_t> starts_{sizeof(std::uint64_t)};
};

std::vector<const Field*> fields_of(std::span<const RegionSides> regions,
                                    std::vector<const Field*> RegionSides::*side) {
  std::vector<const Field*> fields;
  for (const RegionSides& sides : regions) fields.push_back((sides.*side).front());
  return fields;
}

class Matching {
 public:
  Matching(std::span<const RegionSides> regions, const RegionOptions& options)
      : regions_(regions),
        options_(options),
        a_(fields_of(regions, &RegionSides::a), 'A'),
        b_(fields_of(regions, &RegionSides::b), 'B'),
        evidence_(regions.size()) {
    for (const RegionSides& sides : regions) {
      RegionFindings& findings = findings_.emplace_back(describe_region(sides));
      findings.is_matched_by_id = true;
      if (options.with_maps) findings.map = map_for(findings.shape);
      places_.emplace_back(*sides.a.front(), findings.map);
    }
  }

  Status run(const Team& team, std::uint64_t bucket_bytes) {
    PERDURE_TRY(a_.check_ids());
    PERDURE_TRY(b_.check_ids());
    const std::uint64_t count =
        std::max(a_.memory_bytes(), b_.memory_bytes()) / team.size() / bucket_bytes + 1;
    Buckets of_a(count);
    Buckets of_b(count);
    PERDURE_TRY(a_.sort_into(of_a, count, team));
    PERDURE_TRY(b_.sort_into(of_b, count, team));
    for (std::uint64_t bucket = 0; bucket < count; ++bucket) {
      if (options_.on_progress)
        options_.on_progress(static_cast<double>(bucket) / static_cast<double>(count));
      PERDURE_ASSIGN(const Bytes records_a, of_a.take(bucket));
      PERDURE_ASSIGN(const Bytes records_b, of_b.take(bucket));
      PERDURE_ASSIGN(const auto in_a, a_.index(records_a));
      PERDURE_ASSIGN(const auto in_b, b_.index(records_b));
      walk(in_a, in_b);
    }
    return {};
  }

  Result<std::vector<RegionFindings>> conclude(const Team& team) {
    std::vector<Evidence*> all;
    for (Evidence& one : evidence_) all.push_back(&one);
    PERDURE_TRY(team.add_up(all));
    const std::uint64_t unmatched = evidence_[0].spread.differing;
    for (std::size_t field = 0; field < evidence_.size(); ++field) {
      if (unmatched > 0) {
        evidence_[field].add_verdict(
            Verdict::different,
            fmt::format("{} on one side only", unmatched == 1
                                                   ? "1 particle is"
                                                   : fmt::format("{} particles are", unmatched)));
      }
      evidence_[field].conclude(findings_[field]);
    }
    return std::move(findings_);
  }

 private:
  using Entry = Species::Entry;

  void walk(std::span<const Entry> in_a, std::span<const Entry> in_b) {
    while (!in_a.empty() || !in_b.empty()) {
      const bool takes_a = !in_a.empty() && (in_b.empty() || in_a[0].id <= in_b[0].id);
      const bool takes_b = !in_b.empty() && (in_a.empty() || in_b[0].id <= in_a[0].id);
      if (takes_a && takes_b) {
        for (std::size_t field = 1; field < regions_.size(); ++field)
          compare_rows(in_a[0], in_b[0], field);
      } else {
        note_unmatched(takes_a ? in_a[0] : in_b[0], takes_a);
      }
      in_a = in_a.subspan(takes_a ? 1 : 0);
      in_b = in_b.subspan(takes_b ? 1 : 0);
    }
  }

  void note_unmatched(const Entry& entry, bool is_in_a) {
    Evidence& evidence = evidence_[0];
    ++evidence.spread.differing;
    Sample sample{{static_cast<std::uint64_t>(entry.id)}, 0, "absent", "absent", entry.id < 0};
    (is_in_a ? sample.a : sample.b) = (is_in_a ? a_ : b_).values(entry.record, 0).text(0);
    if (is_in_a) {
      const std::uint64_t row = Species::row_of(entry.record);
      places_[0].note(row, std::array<std::uint8_t, 1>{1}, {}, evidence);
      sample.rank = places_[0].rank_at(cell_at(findings_[0].shape, row));
    }
    evidence.add_sample(std::move(sample));
  }

  void compare_rows(const Entry& in_a, const Entry& in_b, std::size_t field) {
    const Values a = a_.values(in_a.record, field);
    const Values b = b_.values(in_b.record, field);
    Evidence& evidence = evidence_[field];
    flags_.resize(a_.cells(field));
    const Spread spread = compare_values(a, b, options_.rules.tolerance, flags_);
    evidence.spread.add(spread);
    if (spread.differing == 0) return;
    evidence.add_verdict(Verdict::different);
    const std::uint64_t first = Species::row_of(in_a.record) * flags_.size();
    places_[field].note(first, flags_, {}, evidence);
    const auto id = static_cast<std::uint64_t>(in_a.id);
    for (std::size_t at = 0; at < flags_.size() && evidence.wants_sample({id}); ++at) {
      if (flags_[at] == 0) continue;
      Extents cell = cell_at(findings_[field].shape, first + at);
      const std::uint32_t rank = places_[field].rank_at(cell);
      cell[0] = id;
      if (evidence.wants_sample(cell))
        evidence.add_sample({std::move(cell), rank, a.text(at), b.text(at), in_a.id < 0});
    }
  }

  std::span<const RegionSides> regions_;
  const RegionOptions& options_;
  Species a_;
  Species b_;
  std::vector<Evidence> evidence_;
  std::vector<RegionFindings> findings_;
  std::deque<Places> places_;
  std::vector<std::uint8_t> flags_;
};

}  // namespace

Result<std::vector<RegionFindings>> compare_particles(std::span<const RegionSides> regions,
                                                      const RegionOptions& options,
                                                      const Team& team,
                                                      std::uint64_t bucket_bytes) {
  Matching matching(regions, options);
  PERDURE_TRY(team.agree(matching.run(team, bucket_bytes)));
  return matching.conclude(team);
}

}  // namespace perdure::analysis
