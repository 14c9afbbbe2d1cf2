#include <algorithm>

#include "advise/advice_actions.hpp"
#include "advise/advice_arguments.hpp"
#include "base/units.hpp"
#include "memory/advisor/experiment.hpp"
#include "memory/advisor/link_probe.hpp"
#include "memory/advisor/placement.hpp"
#include "memory/advisor/quantities.hpp"
#include "output/progress_bar.hpp"
#include "output/table.hpp"

namespace perdure::cli {
namespace {

using advisor::Placed;

constexpr Parameter placing_plan{"PLAN", Arity::required,
                                 "An INI file of the workloads' limits, the link and prices"};
constexpr Parameter placing_check{"--check", Arity::flag,
                                  "Then time each as it is placed, and learn from that"};

struct PlacementReport {
  advisor::Link link;
  std::vector<Placed> placed;
  advisor::Footprint footprint;
  std::optional<advisor::Bill> bill;
  std::map<std::string, double> measured;  ///< Slowdowns, by workload.

  std::optional<double> measured_of(const Placed& one) const {
    const auto found = measured.find(one.demand.workload->name);
    return found == measured.end() ? std::nullopt : std::optional(found->second);
  }
  bool is_over(const Placed& one) const { return measured_of(one).value_or(1) > one.demand.limit; }
};

Result<PlacementReport> place_as_planned(const advisor::Notebook& notebook, const std::string& path,
                                         double confidence) {
  PERDURE_ASSIGN(const std::vector<IniEntry> lines, read_ini(path));
  PERDURE_ASSIGN(const advisor::Plan plan, advisor::parse_plan(lines, path));
  std::vector<advisor::Demand> demands;
  for (const advisor::PlanEntry& entry : plan.entries) {
    const auto workload = notebook.find(entry.workload);
    if (!workload.ok()) return workload.error().within(fmt::format("{}:{}", path, entry.line));
    demands.push_back({workload->get(), entry.limit});
  }
  PERDURE_ASSIGN(const advisor::Model model, notebook.model());
  PlacementReport report;
  PERDURE_ASSIGN(report.link, find_link(plan.link));
  PERDURE_ASSIGN(report.placed, place(demands, report.link, [&](const auto& questions) {
                   return model.forecast(questions, confidence);
                 }));
  for (const Placed& one : report.placed) {
    report.footprint.total += one.demand.workload->used();
    report.footprint.freed += one.freed();
    report.footprint.pooled += pooled_bytes(*one.demand.workload, one.shares);
  }
  if (!plan.market) return report;
  const Result<advisor::Bill> bill = price(*plan.market, report.footprint);
  if (!bill.ok()) return bill.error().within(path);
  report.bill = *bill;
  return report;
}

/// One at a time, so that they contend for the link alone, as they would with cores enough.
Result<Exit> check_placement(const advisor::Notebook& notebook,
                             std::optional<std::uint32_t> repeats,
                             const advisor::Patience& patience, PlacementReport& report) {
  ProgressBar progress("Checking");
  Exit exit = Exit::success;
  std::size_t done = 0;
  for (const Placed& one : report.placed) {
    progress.show(share_of(done++, report.placed.size()));
    if (one.freed() == 0) continue;
    PERDURE_ASSIGN(const auto workload, notebook.find(one.demand.workload->name));
    PERDURE_ASSIGN(const advisor::Run run,
                   advisor::Experiment(workload, patience).run(one.shares, one.link, repeats));
    PERDURE_TRY(notebook.add(run));
    report.measured[workload->name] = run.slowdown();
    if (report.is_over(one)) exit = Exit::negative;
  }
  return exit;
}

Json::Object bill_json(const advisor::Bill& bill) {
  const auto fitting_json = [](const advisor::Fitting& fitting) {
    return Json::Object{
        {"dimms", fitting.count}, {"dimm_bytes", fitting.dimm.size}, {"price", fitting.price()}};
  };
  return {{"before", fitting_json(bill.before)},
          {"after", fitting_json(bill.after)},
          {"pooled_bytes", bill.pooled},
          {"pool_price", bill.pool_price},
          {"saving", bill.saving()}};
}

Json::Object placement_json(const PlacementReport& report) {
  const auto placed_json = [&](const Placed& one) {
    const advisor::Workload& workload = *one.demand.workload;
    return Json::Object{{"workload", workload.name},
                        {"advice", one.freed() > 0 ? "far" : "local"},
                        {"reason", one.reason.empty() ? Json() : Json(one.reason)},
                        {"shares", shares_json(workload, one.shares)},
                        {"far_local", format_shares(workload, one.shares)},
                        {"bytes", workload.used()},
                        {"freed_bytes", one.freed()},
                        {"traffic", one.traffic},
                        {"load", one.link.load},
                        {"limit", one.demand.limit},
                        {"slowdown", one.forecast.slowdown},
                        {"bound", one.forecast.bound},
                        {"measured", report.measured_of(one)}};
  };
  return {{"link", link_json(report.link)},
          {"workloads", json_array(report.placed, placed_json)},
          {"bytes", report.footprint.total},
          {"freed_bytes", report.footprint.freed},
          {"pooled_bytes", report.footprint.pooled},
          {"bill", report.bill ? Json(bill_json(*report.bill)) : Json()}};
}

void print_bill(const advisor::Bill& bill) {
  Table table({{""}, {""}, {"", Align::right}});
  for (const auto& [title, fitting] :
       {std::pair("All local", bill.before), {"Placed", bill.after}}) {
    table.add({title, fmt::format("{} x {}", fitting.count, format_size(fitting.dimm.size)),
               fmt::format("{:.2f}", fitting.price())});
  }
  table.add({"In the pool", format_size(bill.pooled), fmt::format("{:.2f}", bill.pool_price)});
  table.add({"Saving", "for each node", fmt::format("{:.2f}", bill.saving())});
  fmt::print("\n");
  table.print();
}

void print_placement(const PlacementReport& report) {
  std::vector<Column> columns{{"WORKLOAD"},
                              {"FREES", Align::right},
                              {"LIMIT", Align::right},
                              {"SLOWDOWN", Align::right},
                              {"AT MOST", Align::right}};
  if (!report.measured.empty()) columns.push_back({"MEASURED", Align::right});
  columns.push_back({"PERDURE_FAR_LOCAL"});
  Table table(columns);
  double traffic = 0;
  for (const Placed& one : report.placed) {
    const bool is_far = one.freed() > 0;
    std::vector<std::string> cells{one.demand.workload->name, format_size(one.freed()),
                                   format_slowdown(one.demand.limit),
                                   is_far ? format_slowdown(one.forecast.slowdown) : "",
                                   is_far ? format_slowdown(one.forecast.bound) : ""};
    if (!report.measured.empty()) {
      cells.push_back((report.is_over(one) ? "over: " : "") +
                      (is_far ? format_slowdown(report.measured_of(one).value()) : ""));
    }
    cells.push_back(is_far ? format_shares(*one.demand.workload, one.shares)
                           : fmt::format("1 (local: {})", one.reason));
    table.add(std::move(cells));
    traffic += one.traffic;
  }
  table.print();
  const advisor::Footprint& footprint = report.footprint;
  fmt::print("\nfrees {} of {}, with {} in the pool, and adds {} to a link of {}\n",
             format_size(footprint.freed), format_size(footprint.total),
             format_size(footprint.pooled), advisor::format_rate(traffic),
             describe_link(report.link));
  if (report.bill) print_bill(*report.bill);
}

Result<Exit> place_workloads(const Arguments& arguments) {
  PERDURE_ASSIGN(const double confidence, confidence_given(arguments));
  PERDURE_ASSIGN(const auto repeats, arguments.number(advice_repeat, 1));
  PERDURE_ASSIGN(const auto notebook, open_notebook(arguments));
  PERDURE_ASSIGN(PlacementReport report,
                 place_as_planned(notebook, arguments.text(placing_plan), confidence));
  Exit exit = Exit::success;
  if (arguments.has(placing_check)) {
    PERDURE_ASSIGN(exit, with_patience(arguments, [&](const advisor::Patience& patience) {
                     return check_placement(notebook, repeats, patience, report);
                   }));
  }
  arguments.has(json_flag) ? print_json(placement_json(report)) : print_placement(report);
  return exit;
}

}  // namespace

Verb advise_place_action() {
  return {"place",
          "Free the most local memory within each workload's limit, and price that",
          {advice_folder, placing_plan, advice_confidence, placing_check, advice_repeat,
           advice_timeout, json_flag},
          place_workloads};
}

}  // namespace perdure::cli
