#include "stagger/reports.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/units.hpp"
#include "output/json.hpp"
#include "output/phrases.hpp"
#include "output/table.hpp"

namespace perdure::cli {
namespace {

std::string plan_time(double seconds) {
  constexpr double longest = 9e9;  // That a Duration holds.
  return format_duration(
      std::chrono::milliseconds(std::llround(std::min(seconds, longest) * 1000)));
}

std::uint64_t device_bytes_of(const stagger::Prediction& prediction) {
  return static_cast<std::uint64_t>(std::min(prediction.device_bytes, 0x1p63));
}

double ratio_or_one(double above, double below) { return below > 0 ? above / below : 1; }

stagger::Schedule by_predicted_start(const BatchPlan& plan) {
  stagger::Schedule turns = plan.schedule;
  std::ranges::stable_sort(turns, {},
                           [&](const auto& turn) { return plan.predicted[turn.job].start; });
  return turns;
}

std::string group_cell(const stagger::Turn& turn) {
  return turn.group == stagger::no_group ? "none" : std::to_string(turn.group);
}

Json::Object turn_fields(const BatchPlan& plan, const stagger::Turn& turn) {
  return {{"name", plan.batch.jobs[turn.job].name},
          {"group", turn.group == stagger::no_group ? Json() : Json(turn.group)},
          {"delay_seconds", turn.delay_seconds},
          {"predicted_start", plan.predicted[turn.job].start},
          {"predicted_end", plan.predicted[turn.job].end}};
}

std::string verdict_line(const stagger::Choice& choice, double gain) {
  if (choice.verdict == stagger::Verdict::stagger) {
    return fmt::format("stagger: the jobs finish {:.2f}x sooner", gain);
  }
  if (choice.verdict == stagger::Verdict::fragile_gain) {
    return fmt::format(
        "don't stagger: a plan gains {:.2f}x, but loses if the cache, the bandwidth or the jobs' "
        "times are {:.0f}% off",
        choice.best_gain, 100 * stagger::input_error);
  }
  if (choice.best_gain < 1.005) return "don't stagger: no plan was found that ends sooner";
  return fmt::format(
      "don't stagger: the best plan gains {:.2f}x, within the model's error of {:.0f}%",
      choice.best_gain, 100 * stagger::model_error);
}

const char* state_word(const JobOutcome& outcome) {
  constexpr std::array words{"not started", "succeeded", "failed", "skipped", "interrupted"};
  return words[static_cast<std::size_t>(outcome.state)];
}

void print_outcomes_as_json(const BatchPlan& plan, const std::vector<JobOutcome>& outcomes,
                            double seconds) {
  const auto job_fields = [&](const stagger::Turn& turn) {
    const JobOutcome& outcome = outcomes[turn.job];
    const auto if_run = [&](Json value) { return outcome.has_run() ? std::move(value) : Json(); };
    Json::Object fields = turn_fields(plan, turn);
    fields.emplace_back("state", state_word(outcome));
    fields.emplace_back("status", if_run(static_cast<std::uint32_t>(outcome.status)));
    fields.emplace_back("start", if_run(outcome.period.start));
    fields.emplace_back("end", if_run(outcome.period.end));
    return fields;
  };
  print_json({{"seconds", seconds},
              {"predicted_seconds", plan.predicted_seconds},
              {"together_seconds", plan.together_seconds},
              {"jobs", json_array(by_predicted_start(plan), job_fields)}});
}

}  // namespace

void print_choice(const BatchPlan& plan, const stagger::Choice& choice, bool as_json) {
  const double gain = ratio_or_one(plan.together_seconds, plan.predicted_seconds);
  const stagger::Schedule turns = by_predicted_start(plan);
  if (as_json) {
    print_json(
        {{"stagger", choice.verdict == stagger::Verdict::stagger},
         {"verdict", verdict_line(choice, gain)},
         {"gain", gain},
         {"predicted_seconds", plan.predicted_seconds},
         {"together_seconds", plan.together_seconds},
         {"device_bytes", device_bytes_of(choice.planned)},
         {"together_device_bytes", device_bytes_of(choice.together)},
         {"jobs", json_array(turns, [&](const auto& turn) { return turn_fields(plan, turn); })}});
    return;
  }
  fmt::print("{}\n\n", verdict_line(choice, gain));
  Table jobs({{"JOB"},
              {"GROUP", Align::right},
              {"DELAY", Align::right},
              {"STARTS", Align::right},
              {"ENDS", Align::right}});
  for (const stagger::Turn& turn : turns) {
    const stagger::Period& period = plan.predicted[turn.job];
    jobs.add({plan.batch.jobs[turn.job].name, group_cell(turn),
              turn.delay_seconds > 0 ? plan_time(turn.delay_seconds) : "-", plan_time(period.start),
              plan_time(period.end)});
  }
  jobs.print();
  const auto print_total = [](std::string_view how, const stagger::Prediction& prediction) {
    fmt::print("{} they take {}, and the device moves {}\n", how, plan_time(prediction.seconds),
               format_size(device_bytes_of(prediction)));
  };
  fmt::print("\n");
  if (choice.verdict == stagger::Verdict::stagger) print_total("as planned", choice.planned);
  print_total("started together", choice.together);
}

void print_outcomes(const BatchPlan& plan, const std::vector<JobOutcome>& outcomes, bool as_json) {
  double seconds = 0;
  for (const JobOutcome& outcome : outcomes) seconds = std::max(seconds, outcome.period.end);
  if (as_json) return print_outcomes_as_json(plan, outcomes, seconds);

  Table jobs({{"JOB"},
              {"GROUP", Align::right},
              {"STARTED", Align::right},
              {"TOOK", Align::right},
              {"PREDICTED", Align::right},
              {"RESULT"}});
  std::size_t successes = 0;
  for (const stagger::Turn& turn : by_predicted_start(plan)) {
    const JobOutcome& outcome = outcomes[turn.job];
    const auto if_run = [&](double time) { return outcome.has_run() ? plan_time(time) : "-"; };
    successes += outcome.state == JobOutcome::State::succeeded ? 1 : 0;
    jobs.add({plan.batch.jobs[turn.job].name, group_cell(turn), if_run(outcome.period.start),
              if_run(outcome.period.end - outcome.period.start),
              plan_time(plan.predicted[turn.job].end - plan.predicted[turn.job].start),
              outcome.state == JobOutcome::State::failed
                  ? fmt::format("failed with status {}", outcome.status)
                  : state_word(outcome)});
  }
  jobs.print();
  if (successes < outcomes.size()) {
    fmt::print("\n{} of {} succeeded, in {}\n", successes, counted(outcomes.size(), "job"),
               plan_time(seconds));
    return;
  }
  fmt::print("\ntook {}, against a predicted {} ({:+.0f}%)\n", plan_time(seconds),
             plan_time(plan.predicted_seconds),
             100 * (ratio_or_one(seconds, plan.predicted_seconds) - 1));
  if (plan.together_seconds > plan.predicted_seconds) {
    fmt::print("started together they were predicted to take {}\n",
               plan_time(plan.together_seconds));
  }
}

}  // namespace perdure::cli
