#include "training/models/standings.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace perdure::models {
namespace {

std::tuple<int, double, std::uint64_t> place_of(const Ranking& ranking, const Model& model) {
  const auto found = model.metrics.find(ranking.metric);
  if (found == model.metrics.end()) return {2, 0, model.number};
  if (std::isnan(found->second)) return {1, 0, model.number};
  return {0, ranking.highest ? -found->second : found->second, model.number};
}

Models best_among(const Roster& roster, bool only_durable) {
  Models best;
  if (!roster.contest || roster.contest->keep == 0) return best;
  for (const auto& [number, model] : roster.models) {
    if ((only_durable ? model->durable.has_value() : model->is_available()) &&
        model->metrics.contains(roster.contest->ranking.metric)) {
      best.push_back(model.get());
    }
  }
  sort_by(roster.contest->ranking, best);
  best.resize(std::min<std::size_t>(best.size(), roster.contest->keep));
  return best;
}

std::string describe_ranking(const Ranking& ranking) {
  return fmt::format("{} {}", ranking.highest ? "highest" : "lowest", ranking.metric);
}

}  // namespace

void sort_by(const Ranking& ranking, Models& models) {
  std::ranges::sort(models, {}, [&](const Model* model) { return place_of(ranking, *model); });
}

Models best_of(const Roster& roster) { return best_among(roster, /*only_durable=*/false); }

Models to_flush(const Roster& roster) {
  Models due;
  for (const auto& [number, model] : roster.models) {
    if (model->kept && model->is_available() && !model->durable) due.push_back(model.get());
  }
  for (const Model* model : best_of(roster)) {
    if (!model->kept && !model->durable) due.push_back(model);
  }
  return due;
}

Models beaten(const Roster& roster) {
  const Models best = best_among(roster, /*only_durable=*/true);
  Models losers;
  for (const auto& [number, model] : roster.models) {
    if (model->durable && !model->kept && std::ranges::count(best, model.get()) == 0) {
      losers.push_back(model.get());
    }
  }
  return losers;
}

std::vector<std::uint64_t> eviction_order(const Roster& roster, Eviction eviction,
                                          std::vector<Resident> residents) {
  const Models due = to_flush(roster);
  std::erase_if(residents, [&](const Resident& one) { return std::ranges::count(due, one.model); });
  if (eviction == Eviction::score && roster.contest) {
    // Of those that have no score yet, the latest is the likeliest to get one.
    std::ranges::sort(residents, std::greater(), [&](const Resident& one) {
      auto place = place_of(roster.contest->ranking, *one.model);
      if (std::get<0>(place) == 2) place = {-1, 0, ~one.model->number};
      return place;
    });
  } else {
    std::ranges::sort(residents, {},
                      [](const Resident& one) { return std::pair(one.used, one.model->number); });
  }
  std::vector<std::uint64_t> order;
  order.reserve(residents.size());
  for (const Resident& one : residents) order.push_back(one.model->number);
  return order;
}

Result<Change> enter_contest(const Roster& roster, const Settings& settings) {
  const std::optional<Contest>& known = roster.contest;
  if (!known && !settings.model_rank) {
    if (settings.model_keep == 0) return Change{};
    return Error{ErrorKind::invalid_argument,
                 "to keep the best models, say which those are: set model_rank to `lowest METRIC` "
                 "or `highest METRIC`"};
  }
  if (!known) return Change{Contest{*settings.model_rank, settings.model_keep}};
  if (settings.model_rank.value_or(known->ranking) != known->ranking) {
    return make_error(ErrorKind::mismatch,
                      "this cache ranks its models by {}, not {}; give a new search a cache of "
                      "another name",
                      describe_ranking(known->ranking), describe_ranking(*settings.model_rank));
  }
  if (settings.model_keep != 0 && settings.model_keep < known->keep) {
    return make_error(ErrorKind::mismatch,
                      "this cache keeps the best {} models, which can't be lowered to {}",
                      known->keep, settings.model_keep);
  }
  if (settings.model_keep <= known->keep) return Change{};
  return Change{Contest{known->ranking, settings.model_keep}};
}

}  // namespace perdure::models
