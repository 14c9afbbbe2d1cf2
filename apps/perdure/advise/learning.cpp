// The actions that show what a folder and its model know.

#include <algorithm>

#include "advise/advice_actions.hpp"
#include "advise/advice_arguments.hpp"
#include "base/units.hpp"
#include "memory/advisor/quantities.hpp"
#include "output/phrases.hpp"
#include "output/table.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter tested_folder{"--test", Arity::optional,
                                  "Also judge it by the runs in another folder", "DIR"};
constexpr Parameter predicted_limit{"--limit", Arity::optional,
                                    "The slowdown that is bearable (default: 15%)", "SLOWDOWN"};

Result<Exit> list_workloads(const Arguments& arguments) {
  PERDURE_ASSIGN(const auto notebook, open_notebook(arguments));
  Table table({{"WORKLOAD"},
               {"SIZE", Align::right},
               {"LOCAL TIME", Align::right},
               {"RUNS", Align::right},
               {"COMMAND"}});
  Json::Array items;
  for (const auto& [name, workload] : notebook.history().workloads) {
    std::uint64_t runs = 0;
    for (const advisor::Run& run : notebook.history().runs) runs += run.workload->name == name;
    std::vector<std::string> words;
    for (const std::string& word : workload->command) words.push_back(shell_word(word));
    table.add({name, format_size(workload->size()),
               advisor::format_seconds(workload->local_seconds), std::to_string(runs),
               joined(words, " ")});
    items.emplace_back(Json::Object{{"workload", name},
                                    {"bytes", workload->size()},
                                    {"local_seconds", workload->local_seconds},
                                    {"runs", runs},
                                    {"command", json_array(workload->command)}});
  }
  arguments.has(json_flag) ? print_json({{"workloads", items}}) : table.print();
  return Exit::success;
}

struct NamedPredictor {
  const char* key;
  const char* title;
  advisor::Row advisor::Comparison::*predicted;
};

constexpr std::array<NamedPredictor, 3> named_predictors{
    {{"xgboost", "XGBoost", &advisor::Comparison::trees},
     {"costs", "The cost terms alone", &advisor::Comparison::costs},
     {"linear", "Linear", &advisor::Comparison::linear}}};

Json::Object accuracy_json(const advisor::Comparison& comparison) {
  Json::Object object{{"measured", json_array(comparison.measured)}};
  for (const auto& [key, title, predicted] : named_predictors) {
    const auto accuracy = advisor::accuracy_of(comparison.measured, comparison.*predicted);
    object.emplace_back(key, Json::Object{{"r2", accuracy.r2},
                                          {"r2_of_logarithm", accuracy.r2_of_logarithm},
                                          {"median_error", accuracy.median_error},
                                          {"predicted", json_array(comparison.*predicted)}});
  }
  return object;
}

void print_accuracy(std::string_view heading, const advisor::Comparison& comparison) {
  Table table({{heading},
               {"R2", Align::right},
               {"R2 OF LOG", Align::right},
               {"MEDIAN ERROR", Align::right}});
  for (const auto& [key, title, predicted] : named_predictors) {
    const auto accuracy = advisor::accuracy_of(comparison.measured, comparison.*predicted);
    table.add({title, fmt::format("{:.3f}", accuracy.r2),
               fmt::format("{:.3f}", accuracy.r2_of_logarithm),
               fmt::format("{:.1f}%", 100 * accuracy.median_error)});
  }
  fmt::print("\n");
  table.print();
}

Result<advisor::Comparison> test_on_folder(const advisor::Model& model, const std::string& folder) {
  PERDURE_ASSIGN(const auto notebook, advisor::Notebook::open(folder));
  const std::vector<advisor::Run> runs = advisor::learnable(notebook.history().runs);
  if (runs.empty()) return make_error(ErrorKind::not_found, "{} has no runs to test with", folder);
  return model.compare(runs);
}

Result<Exit> train_advisor(const Arguments& arguments) {
  PERDURE_ASSIGN(const auto notebook, open_notebook(arguments));
  PERDURE_ASSIGN(const advisor::Training training, notebook.train());
  const advisor::Experience& seen = training.model.experience;
  if (!training.model.fit) {
    return make_error(ErrorKind::wrong_state,
                      "a model needs {} runs, and {} has {}; `perdure advise explore` adds more",
                      advisor::fewest_runs, arguments.text(advice_folder), seen.runs);
  }
  std::optional<advisor::Comparison> tested;
  if (arguments.has(tested_folder)) {
    PERDURE_ASSIGN(tested, test_on_folder(training.model, arguments.text(tested_folder)));
  }
  const bool by_workload = seen.workloads.size() >= advisor::fewest_workloads;
  if (arguments.has(json_flag)) {
    print_json({{"runs", std::uint64_t{seen.runs}},
                {"workloads", json_array(seen.workloads)},
                {"held_out", by_workload ? "workloads" : "runs"},
                {"validation", accuracy_json(training.held_out)},
                {"test", tested ? Json(accuracy_json(*tested)) : Json()}});
    return Exit::success;
  }
  fmt::print("trained on {} of {}\n", counted(seen.runs, "run"),
             counted(seen.workloads.size(), "workload"));
  print_accuracy(by_workload ? "ON WORKLOADS HELD OUT" : "ON RUNS HELD OUT", training.held_out);
  if (tested) print_accuracy("ON THE TEST'S RUNS", *tested);
  return Exit::success;
}

Result<Exit> predict_slowdown(const Arguments& arguments) {
  PERDURE_ASSIGN(const double limit,
                 arguments.value(predicted_limit, advisor::parse_slowdown, advisor::default_limit));
  PERDURE_ASSIGN(const double confidence, confidence_given(arguments));
  PERDURE_ASSIGN(const auto notebook, open_notebook(arguments));
  PERDURE_ASSIGN(const auto workload, notebook.find(arguments.text(advice_workload)));
  PERDURE_ASSIGN(const auto all_shares, shares_given(arguments, *workload));
  PERDURE_ASSIGN(const advisor::Model model, notebook.model());
  PERDURE_ASSIGN(const advisor::Link link, link_given(arguments));
  std::vector<advisor::Question> questions;
  for (const auto& shares : all_shares) questions.push_back({workload.get(), shares, link});
  PERDURE_ASSIGN(const auto forecasts, model.forecast(questions, confidence));

  Table table({{"LOCAL"},
               {"FREES", Align::right},
               {"SLOWDOWN", Align::right},
               {"AT MOST", Align::right},
               {"ADVICE"}});
  Json::Array items;
  for (std::size_t index = 0; index < forecasts.size(); ++index) {
    const advisor::Forecast& forecast = forecasts[index];
    const bool knows = forecast.doubt.empty();
    const std::uint64_t freed = freed_bytes(*workload, all_shares[index]);
    const std::string advice = freed > 0 && forecast.is_within(limit) ? "far" : "local";
    table.add({format_shares(*workload, all_shares[index]), format_size(freed),
               knows ? format_slowdown(forecast.slowdown) : "?",
               knows ? format_slowdown(forecast.bound) : "?",
               knows ? advice : "local: " + forecast.doubt});
    items.emplace_back(Json::Object{{"shares", shares_json(*workload, all_shares[index])},
                                    {"freed_bytes", freed},
                                    {"slowdown", knows ? Json(forecast.slowdown) : Json()},
                                    {"bound", knows ? Json(forecast.bound) : Json()},
                                    {"advice", advice},
                                    {"doubt", knows ? Json() : Json(forecast.doubt)}});
  }
  if (arguments.has(json_flag)) {
    print_json({{"workload", workload->name}, {"link", link_json(link)}, {"predictions", items}});
  } else {
    fmt::print("{} on a link of {}, with a limit of {}\n\n", workload->name, describe_link(link),
               format_slowdown(limit));
    table.print();
  }
  return Exit::success;
}

}  // namespace

Verb advise_list_action() {
  return {"ls", "List the workloads that are known", {advice_folder, json_flag}, list_workloads};
}

Verb advise_train_action() {
  return {"train",
          "Train the model now, and say how good it is",
          {advice_folder, tested_folder, json_flag},
          train_advisor};
}

Verb advise_predict_action() {
  return {"predict",
          "Predict a workload's slowdown at a local share, on a link under load",
          {advice_folder, advice_workload, advice_shares, advice_latency, advice_bandwidth,
           advice_load, advice_pool, predicted_limit, advice_confidence, json_flag},
          predict_slowdown};
}

}  // namespace perdure::cli
