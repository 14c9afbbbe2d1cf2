#include "memory/advisor/model.hpp"

#include <algorithm>
#include <cmath>

#include "base/median.hpp"
#include "memory/advisor/regression.hpp"

namespace perdure::advisor {
namespace {

constexpr std::size_t fold_count = 5;

Situation situation_in(const Run& run) {
  return situation_of(*run.workload, run.shares, run.link).value();
}

Row tree_inputs(const Situation& situation, const Row& cost_weights) {
  Row row = features_of(situation);
  row.push_back(std::log(estimate_slowdown(situation, cost_weights)));
  return row;
}

/// The part of the estimated time that is paging. The trees' correction counts for that part alone,
/// or they would learn the host's noise from runs in which nothing happens.
double paging_part(double estimate) { return 1 - 1 / estimate; }

/// Dividing by the slowdown fits relative errors, so that slow runs don't drown out the mild ones.
Row fit_cost_weights(const std::vector<Run>& runs) {
  std::vector<Row> rows;
  Row targets;
  for (const Run& run : runs) {
    Row& terms = rows.emplace_back(cost_terms(situation_in(run)));
    for (double& term : terms) term /= run.slowdown();
    targets.push_back(1 - 1 / run.slowdown());
  }
  return fit_costs(rows, targets);
}

Result<Fit> fit_runs(const std::vector<Run>& runs) {
  const Row cost_weights = fit_cost_weights(runs);
  std::vector<Row> features;
  std::vector<Row> inputs;
  Row logarithms;
  Row corrections;
  Row weights;
  for (const Run& run : runs) {
    const Situation situation = situation_in(run);
    features.push_back(features_of(situation));
    inputs.push_back(tree_inputs(situation, cost_weights));
    logarithms.push_back(std::log(run.slowdown()));
    const double estimate = estimate_slowdown(situation, cost_weights);
    const double part = std::max(1e-3, paging_part(estimate));
    corrections.push_back(std::log(run.slowdown() / estimate) / part);
    weights.push_back(part * part);
  }
  PERDURE_ASSIGN(Trees trees, Trees::fit(inputs, corrections, weights));
  return Fit{cost_weights, fit_linear(features, logarithms), std::move(trees)};
}

Result<Row> predict_slowdowns(const Fit& fit, const std::vector<Situation>& situations) {
  std::vector<Row> inputs;
  for (const Situation& one : situations) inputs.push_back(tree_inputs(one, fit.cost_weights));
  PERDURE_ASSIGN(Row slowdowns, fit.trees.predict(inputs));
  for (std::size_t index = 0; index < situations.size(); ++index) {
    const double estimate = estimate_slowdown(situations[index], fit.cost_weights);
    slowdowns[index] = std::max(1.0, estimate * std::exp(paging_part(estimate) * slowdowns[index]));
  }
  return slowdowns;
}

Status add_comparison(const Fit& fit, const std::vector<Run>& runs, Comparison& comparison) {
  std::vector<Situation> situations;
  for (const Run& run : runs) {
    const Situation& situation = situations.emplace_back(situation_in(run));
    comparison.measured.push_back(run.slowdown());
    comparison.costs.push_back(estimate_slowdown(situation, fit.cost_weights));
    comparison.linear.push_back(
        std::max(1.0, std::exp(apply_linear(fit.linear_weights, features_of(situation)))));
  }
  PERDURE_ASSIGN(const Row slowdowns, predict_slowdowns(fit, situations));
  comparison.trees.insert(comparison.trees.end(), slowdowns.begin(), slowdowns.end());
  return {};
}

Result<Comparison> cross_validate(const std::vector<Run>& runs,
                                  const std::vector<std::string>& workloads) {
  const auto fold_of = [&](std::size_t index) {
    if (workloads.size() < fewest_workloads) return index % fold_count;
    const auto place = std::ranges::lower_bound(workloads, runs[index].workload->name);
    return static_cast<std::size_t>(place - workloads.begin()) % fold_count;
  };
  Comparison comparison;
  for (std::size_t fold = 0; fold < fold_count; ++fold) {
    std::vector<Run> shown;
    std::vector<Run> hidden;
    for (std::size_t index = 0; index < runs.size(); ++index) {
      (fold_of(index) == fold ? hidden : shown).push_back(runs[index]);
    }
    PERDURE_ASSIGN(const Fit fit, fit_runs(shown));
    PERDURE_TRY(add_comparison(fit, hidden, comparison));
  }
  return comparison;
}

bool has_far_part(const Shares& shares) { return std::ranges::min(shares) < 1; }

}  // namespace

Accuracy accuracy_of(const Row& measured, const Row& predicted) {
  Row measured_logarithms;
  Row predicted_logarithms;
  Row errors;
  for (std::size_t index = 0; index < measured.size(); ++index) {
    measured_logarithms.push_back(std::log(measured[index]));
    predicted_logarithms.push_back(std::log(predicted[index]));
    errors.push_back(std::abs(predicted[index] / measured[index] - 1));
  }
  return {r_squared(measured, predicted), r_squared(measured_logarithms, predicted_logarithms),
          median(errors)};
}

Result<std::vector<Forecast>> Model::forecast(const std::vector<Question>& questions,
                                              double confidence) const {
  std::vector<Forecast> forecasts(questions.size());
  std::vector<Situation> situations;
  std::vector<Forecast*> open;
  for (std::size_t index = 0; index < questions.size(); ++index) {
    const auto& [workload, shares, link] = questions[index];
    if (!has_far_part(shares)) continue;
    const std::optional<Situation> situation = situation_of(*workload, shares, link);
    forecasts[index].doubt = situation ? experience.doubt(workload->name, *situation)
                                       : "its profile doesn't reach so small a share";
    if (!forecasts[index].doubt.empty()) continue;
    situations.push_back(*situation);
    open.push_back(&forecasts[index]);
  }
  if (open.empty()) return forecasts;
  PERDURE_ASSIGN(const Row slowdowns, predict_slowdowns(fit.value(), situations));
  for (std::size_t index = 0; index < open.size(); ++index) {
    open[index]->slowdown = slowdowns[index];
    open[index]->bound = slowdowns[index] * experience.margin(slowdowns[index], confidence);
  }
  return forecasts;
}

Result<Comparison> Model::compare(const std::vector<Run>& runs) const {
  Comparison comparison;
  PERDURE_TRY(add_comparison(fit.value(), runs, comparison));
  return comparison;
}

std::vector<Run> learnable(std::vector<Run> runs) {
  std::erase_if(runs, [](const Run& run) {
    return !has_far_part(run.shares) || !traffic_at(*run.workload, run.shares);
  });
  return runs;
}

Result<Training> train(const std::vector<Run>& runs) {
  Training training;
  Experience& experience = training.model.experience;
  for (const Run& run : runs) experience.add(run.workload->name, situation_in(run));
  if (runs.size() < fewest_runs) return training;
  PERDURE_ASSIGN(training.model.fit, fit_runs(runs));
  PERDURE_ASSIGN(training.held_out, cross_validate(runs, experience.workloads));
  experience.predicted = training.held_out.trees;
  experience.measured = training.held_out.measured;
  return training;
}

}  // namespace perdure::advisor
