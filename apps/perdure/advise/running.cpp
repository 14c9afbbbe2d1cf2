// The actions that add runs of a known workload.

#include "advise/advice_actions.hpp"
#include "advise/advice_arguments.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "memory/advisor/experiment.hpp"
#include "memory/advisor/exploration.hpp"
#include "memory/advisor/quantities.hpp"
#include "output/progress_bar.hpp"
#include "output/table.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter explored_runs{"--runs", Arity::optional, "How many (default: 20)", "N"};
constexpr Parameter explored_seed{"--seed", Arity::optional, "To draw the same runs again", "N"};
constexpr Parameter explored_latencies{"--latency", Arity::optional,
                                       "To draw from (default: 0,20us,50us,100us,200us)", "LIST"};
constexpr Parameter explored_bandwidths{
    "--bandwidth", Arity::optional, "To draw from (default: 250MB/s,500MB/s,1GB/s,2GB/s)", "LIST"};
constexpr Parameter explored_loads{"--load", Arity::optional,
                                   "To draw from (default: 0,20%,40%,60%,75%)", "LIST"};
constexpr Parameter explored_worst{"--worst", Arity::optional,
                                   "Avoid runs that look slower (default: 10x)", "SLOWDOWN"};

void print_timed_runs(const std::vector<advisor::Run>& runs, bool as_json) {
  if (as_json) return print_json({{"runs", json_array(runs, timed_run_json)}});
  Table table({{"LOCAL"},
               {"FREES", Align::right},
               {"LINK"},
               {"TIME", Align::right},
               {"SLOWDOWN", Align::right}});
  for (const advisor::Run& run : runs) {
    table.add({format_shares(*run.workload, run.shares),
               format_size(freed_bytes(*run.workload, run.shares)), describe_link(run.link),
               advisor::format_seconds(run.seconds), format_slowdown(run.slowdown())});
  }
  table.print();
}

Result<Exit> make_timed_runs(const Arguments& arguments, const advisor::Notebook& notebook,
                             const std::shared_ptr<const advisor::Workload>& workload,
                             const std::vector<advisor::Question>& wanted) {
  PERDURE_ASSIGN(const auto repeats, arguments.number(advice_repeat, 1));
  return with_patience(arguments, [&](const advisor::Patience& patience) -> Result<Exit> {
    advisor::Experiment experiment(workload, patience);
    std::vector<advisor::Run> runs;
    ProgressBar progress("Running");
    for (const advisor::Question& one : wanted) {
      progress.show(share_of(runs.size(), wanted.size()));
      PERDURE_ASSIGN(const auto run,
                     experiment.run(one.shares, one.link, repeats, arguments.text(advice_pool)));
      PERDURE_TRY(notebook.add(run));
      runs.push_back(run);
    }
    progress.erase();
    print_timed_runs(runs, arguments.has(json_flag));
    return Exit::success;
  });
}

Status take_amounts(const Arguments& arguments, const Parameter& parameter,
                    Result<double> (*parse)(std::string_view), std::vector<double>& amounts) {
  if (!arguments.has(parameter)) return {};
  const std::string list = arguments.text(parameter);
  amounts.clear();
  for (const std::string_view text : split(list, ',')) {
    const Result<double> amount = parse(text);
    if (!amount.ok()) return amount.error().within(parameter.name);
    amounts.push_back(*amount);
  }
  return {};
}

Result<Exit> explore_workload(const Arguments& arguments) {
  advisor::Territory links;
  PERDURE_TRY(take_amounts(arguments, explored_latencies, advisor::parse_latency, links.latencies));
  PERDURE_TRY(
      take_amounts(arguments, explored_bandwidths, advisor::parse_bandwidth, links.bandwidths));
  PERDURE_TRY(take_amounts(arguments, explored_loads, advisor::parse_fraction, links.utilisations));
  PERDURE_ASSIGN(links.worst_slowdown,
                 arguments.value(explored_worst, advisor::parse_slowdown, links.worst_slowdown));
  PERDURE_ASSIGN(const auto count, arguments.number(explored_runs, 1));
  PERDURE_ASSIGN(const auto seed, arguments.number(explored_seed, 0));
  PERDURE_ASSIGN(const auto notebook, open_notebook(arguments));
  PERDURE_ASSIGN(const auto workload, notebook.find(arguments.text(advice_workload)));
  return make_timed_runs(
      arguments, notebook, workload,
      draw_runs(*workload, links, count.value_or(20), seed ? *seed : random_id()));
}

Result<Exit> run_known_workload(const Arguments& arguments) {
  PERDURE_ASSIGN(const auto notebook, open_notebook(arguments));
  PERDURE_ASSIGN(const auto workload, notebook.find(arguments.text(advice_workload)));
  PERDURE_ASSIGN(const auto all_shares, shares_given(arguments, *workload));
  PERDURE_ASSIGN(const advisor::Link link, link_given(arguments));
  std::vector<advisor::Question> wanted;
  for (const advisor::Shares& shares : all_shares) wanted.push_back({workload.get(), shares, link});
  return make_timed_runs(arguments, notebook, workload, wanted);
}

}  // namespace

Verb advise_explore_action() {
  return {"explore",
          "Time a workload at random shares, links and loads, to learn from",
          {advice_folder, advice_workload, explored_runs, explored_latencies, explored_bandwidths,
           explored_loads, explored_worst, explored_seed, advice_repeat, advice_timeout, json_flag},
          explore_workload};
}

Verb advise_run_action() {
  return {"run",
          "Time a workload on one link or a real pool, and learn from that",
          {advice_folder, advice_workload, advice_shares, advice_latency, advice_bandwidth,
           advice_load, advice_pool, advice_repeat, advice_timeout, json_flag},
          run_known_workload};
}

}  // namespace perdure::cli
