#include "storage/store/copy_plan.hpp"

#include <algorithm>
#include <map>

namespace perdure {
namespace {

struct Place {
  Attempt attempt;
  bool is_appended = false;
  std::uint64_t unraised = 0;  ///< Its generation, but for what else the destination has.
};

/// By an attempt's id, which a copy leaves as it is.
std::map<std::uint64_t, Place> place_attempts(const std::set<Attempt>& source,
                                              const std::set<Attempt>& destination) {
  std::map<std::uint64_t, std::uint64_t> generations;
  for (const Attempt& attempt : destination) generations[attempt.id] = attempt.generation;
  const auto is_known = [&](const Attempt& attempt) { return generations.contains(attempt.id); };
  const auto shifted = [](const Attempt& attempt, std::int64_t shift) {
    return static_cast<std::uint64_t>(
        std::max<std::int64_t>(static_cast<std::int64_t>(attempt.generation) + shift, 0));
  };

  std::map<std::uint64_t, Place> places;
  std::int64_t shift = 0;
  std::int64_t raised_by = 0;
  for (auto attempt = source.begin(); attempt != source.end(); ++attempt) {
    const auto known = std::find_if(attempt, source.end(), is_known);
    if (known != source.end()) {
      shift = static_cast<std::int64_t>(generations.at(known->id) - known->generation);
    }
    Place place{.is_appended = known == source.end(), .unraised = shifted(*attempt, shift)};
    place.attempt = {shifted(*attempt, shift + raised_by), attempt->id};
    if (place.is_appended && !destination.empty() && place.attempt < *destination.rbegin()) {
      const std::uint64_t above = destination.rbegin()->generation + 1;
      raised_by += static_cast<std::int64_t>(above - place.attempt.generation);
      place.attempt.generation = above;
    }
    places.emplace(attempt->id, place);
  }
  return places;
}

}  // namespace

CopyPlan plan_copy(std::span<const CatalogueEntry> chosen, const SeriesFacts& source,
                   const SeriesFacts& destination) {
  const auto places = place_attempts(source.attempts, destination.attempts);
  CopyPlan plan;
  for (const auto& [id, place] : places) plan.generations[id] = place.attempt.generation;
  std::set<WriteId> whole;
  std::map<std::uint64_t, WriteId> by_number;
  for (const CatalogueEntry& entry : destination.entries) {
    if (!entry.levels.empty()) whole.insert(entry.write);
    if (entry.state != WriteState::complete) continue;
    by_number[entry.write.version] = entry.write;
    if (!places.contains(entry.write.attempt.id)) plan.foreign.push_back(entry.write);
  }

  std::set<WriteId> in_the_way;
  for (const CatalogueEntry& entry : chosen) {
    const Place& place = places.at(entry.write.attempt.id);
    CopyStep& step = plan.steps.emplace_back(CopyStep{entry, entry.write});
    step.to.attempt = place.attempt;
    step.is_there = whole.contains(step.to);
    if (step.is_there) continue;
    const auto namesake = by_number.find(step.to.version);
    step.is_hidden = entry.state == WriteState::complete && namesake != by_number.end() &&
                     namesake->second > step.to;
    for (const WriteId& other : plan.foreign) {
      if ((other.version == step.to.version && other < step.to) ||
          (place.is_appended && other.attempt.generation >= place.unraised)) {
        in_the_way.insert(other);
      }
    }
    plan.overtakes_a_job |=
        !destination.running.empty() && *destination.running.begin() < place.attempt;
  }
  plan.in_the_way.assign(in_the_way.begin(), in_the_way.end());
  return plan;
}

}  // namespace perdure
