#include "analysis/compare/version_pair.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>

#include "analysis/compare/particles.hpp"
#include "base/pattern.hpp"
#include "storage/arrays/array_file.hpp"

namespace perdure::analysis {
namespace {

using ByName = std::map<std::string, RegionSides>;

constexpr std::size_t most_names_told = 8;

bool is_chosen(const std::string& name, const CompareOptions& options, Seen& seen) {
  bool fits = options.regions.empty();
  for (const std::string& pattern : options.regions) {
    if (!fits_pattern(pattern, name)) continue;
    seen.patterns.insert(pattern);
    fits = true;
  }
  return fits;
}

/// A .npy or raw file doesn't name its array, which so goes with the one that the other side has.
Status name_only_array(std::vector<Field>& file, const std::vector<Field>& other,
                       const CompareOptions& options, Seen& seen) {
  if (file.size() != 1 || file[0].info.name != only_array) return {};
  std::set<std::string> names;
  for (const Field& field : other) {
    if (is_chosen(field.info.name, options, seen)) names.insert(field.info.name);
  }
  if (names.size() == 1) file[0].info.name = *names.begin();
  if (names.size() <= 1 || names.contains(std::string(only_array))) return {};
  return make_error(
      ErrorKind::invalid_argument,
      "one side is a single array, and the other has {}; choose one, as with --region {}",
      names.size(), *names.begin());
}

/// A replicated region stands for each rank's, where the other side has one on every rank.
void repeat_replicated(std::vector<const Field*>& side, const std::vector<const Field*>& other,
                       std::deque<Field>& repeats) {
  if (side.size() != 1 || side[0]->rank || side[0]->parts.empty() || other.empty() ||
      !other[0]->rank || side[0]->parts[0].info.distribution != Distribution::replicated) {
    return;
  }
  const Field& replicated = *side[0];
  side.clear();
  for (const Field* own : other) {
    Field& repeat = repeats.emplace_back(replicated);
    repeat.rank = own->rank;
    repeat.parts[0].rank = own->rank.value_or(0);
    side.push_back(&repeat);
  }
}

/// Takes out of `regions` those that go with these ids on both sides, the ids first.
std::vector<RegionSides> take_species(const std::string& id, const ByName& all, ByName& chosen) {
  const auto goes_with_ids = [&](const RegionSides& sides) {
    return sides.a.size() == 1 && sides.b.size() == 1 && sides.a[0]->keyed_by == id &&
           sides.b[0]->keyed_by == id &&
           find_mismatch(*sides.a[0], *sides.b[0], /*any_length=*/true).empty();
  };
  if (!all.contains(id) || !goes_with_ids(all.at(id))) return {};
  std::vector<RegionSides> species{all.at(id)};
  for (auto next = chosen.begin(); next != chosen.end();) {
    const auto one = next++;
    if (one->first == id || !goes_with_ids(one->second)) continue;
    species.push_back(std::move(chosen.extract(one).mapped()));
  }
  return species;
}

/// Fingerprints go by places, and so serve only where both sides have the particles in one order.
Result<std::vector<RegionFindings>> compare_species(std::span<const RegionSides> species,
                                                    const RegionOptions& options,
                                                    const Team& team) {
  const bool has_data = std::ranges::all_of(species, [](const RegionSides& sides) {
    return sides.a[0]->has_data() && sides.b[0]->has_data();
  });
  Encoder view;
  view.number(has_data ? 1 : 0);
  view.number(species.size());
  PERDURE_TRY(team.check_same_view(view.bytes()));
  if (options.rules.quick || !has_data) {
    PERDURE_ASSIGN(const auto ids,
                   compare_regions(species.first(1), {.rules = {.quick = true}}, team));
    if (ids[0].verdict == Verdict::same) return compare_regions(species, options, team);
  }
  if (has_data) {
    auto matched = compare_particles(species, options, team);
    if (!matched.is(ErrorKind::not_found)) return matched;
  }
  const bool has_as_many = species[0].a[0]->info.shape == species[0].b[0]->info.shape;
  std::vector<RegionFindings> all;
  for (const RegionSides& sides : species) {
    RegionFindings& findings = all.emplace_back(describe_region(sides));
    findings.verdict = has_as_many ? Verdict::undecided : Verdict::different;
    findings.reason = has_as_many ? "matching the particles takes the data, which is gone"
                                  : find_mismatch(*sides.a[0], *sides.b[0]);
  }
  return all;
}

}  // namespace

Result<VersionFindings> compare_version(Snapshot a, Snapshot b, std::pair<bool, bool> is_file,
                                        const CompareOptions& options,
                                        const RegionOptions& for_regions, Seen& seen) {
  const Team team(options.group);
  VersionFindings findings{.ranks_a = a.ranks, .ranks_b = b.ranks};
  const JoinOptions joining{options.ids, a.ranks != b.ranks};
  lend_types(a, b);
  lend_types(b, a);
  Result<std::vector<Field>> in_a = join(std::move(a), joining);
  Result<std::vector<Field>> in_b = join(std::move(b), joining);
  Status ready = in_a.ok() ? status_of(in_b) : in_a.error();
  if (ready.ok() && is_file.first) ready = name_only_array(*in_a, *in_b, options, seen);
  if (ready.ok() && is_file.second) ready = name_only_array(*in_b, *in_a, options, seen);
  PERDURE_TRY(team.agree(ready));

  ByName all;
  for (const Field& field : *in_a) all[field.info.name].a.push_back(&field);
  for (const Field& field : *in_b) all[field.info.name].b.push_back(&field);
  ByName chosen;
  std::deque<Field> repeats;
  for (auto& [name, sides] : all) {
    repeat_replicated(sides.a, sides.b, repeats);
    repeat_replicated(sides.b, sides.a, repeats);
    if (seen.names.size() < most_names_told) seen.names.insert(name);
    if (!is_chosen(name, options, seen)) continue;
    chosen[name] = sides;
    for (const Field* field : sides.a)
      seen.bytes += field->parts.empty() ? 0 : field->info.size_bytes();
    for (const Field* field : sides.b)
      seen.bytes += field->parts.empty() ? 0 : field->info.size_bytes();
  }
  for (const std::string& id : std::set(options.ids.begin(), options.ids.end())) {
    if (all.contains(id)) seen.ids.insert(id);
    const std::vector<RegionSides> species = take_species(id, all, chosen);
    const bool tells_ids = !species.empty() && chosen.erase(id) > 0;
    if (species.size() < (tells_ids ? 1U : 2U)) continue;
    PERDURE_ASSIGN(const auto matched, compare_species(species, for_regions, team));
    findings.regions.insert(findings.regions.end(), matched.begin() + (tells_ids ? 0 : 1),
                            matched.end());
  }
  std::vector<RegionSides> others;
  for (auto& [name, sides] : chosen) others.push_back(std::move(sides));
  PERDURE_ASSIGN(const auto compared, compare_regions(others, for_regions, team));
  findings.regions.insert(findings.regions.end(), compared.begin(), compared.end());
  std::ranges::sort(findings.regions, {}, &RegionFindings::name);
  for (const RegionFindings& region : findings.regions)
    findings.verdict = std::max(findings.verdict, region.verdict);
  return findings;
}

}  // namespace perdure::analysis
