// The actions that take a workload's signature.

#include <algorithm>
#include <filesystem>

#include "advise/advice_actions.hpp"
#include "advise/advice_arguments.hpp"
#include "base/units.hpp"
#include "memory/advisor/experiment.hpp"
#include "memory/advisor/quantities.hpp"
#include "memory/advisor/sensitivity.hpp"
#include "output/progress_bar.hpp"
#include "output/table.hpp"

namespace perdure::cli {
namespace {

using advisor::Experiment;
using advisor::Notebook;

constexpr Parameter measured_command{"COMMAND", Arity::command, "A program that has far regions"};
constexpr Parameter measured_regions{"--regions", Arity::flag,
                                     "Also class each region, with the others local"};
constexpr Parameter measured_share{"--local", Arity::optional,
                                   "The share to class it at (default: 0.5)", "SHARE"};

using ProfiledAction = std::function<Status(const Notebook&, Experiment&)>;

Result<Exit> profile_and(const Arguments& arguments, const ProfiledAction& action) {
  advisor::Workload workload{arguments.text(advice_workload), arguments.all(measured_command),
                             std::filesystem::current_path().string()};
  PERDURE_TRY(advisor::check_workload_name(workload.name));
  PERDURE_ASSIGN(const Notebook notebook, open_notebook(arguments, /*creates=*/true));
  return with_patience(arguments, [&](const advisor::Patience& patience) -> Result<Exit> {
    Experiment experiment(std::make_shared<const advisor::Workload>(workload), patience);
    PERDURE_TRY(experiment.profile());
    PERDURE_TRY(notebook.add(*experiment.workload()));
    PERDURE_TRY(action(notebook, experiment));
    return Exit::success;
  });
}

Json::Object signature_json(const advisor::Workload& workload) {
  const auto point_json = [](const advisor::CurvePoint& point) {
    return Json::Object{{"share", point.share},
                        {"remote_faults", point.traffic.remote_faults},
                        {"local_faults", point.traffic.local_faults},
                        {"bytes_read", point.traffic.bytes_read},
                        {"bytes_written", point.traffic.bytes_written}};
  };
  const auto region_json = [&](const advisor::Region& region) {
    return Json::Object{{"name", region.name},
                        {"bytes", region.size},
                        {"curve", json_array(region.curve, point_json)}};
  };
  return {{"workload", workload.name},
          {"bytes", workload.size()},
          {"local_seconds", workload.local_seconds},
          {"regions", json_array(workload.regions, region_json)}};
}

void print_workload_heading(const advisor::Workload& workload) {
  fmt::print("{} has {} in far regions, and takes {} with all of it local\n\n", workload.name,
             format_size(workload.size()), advisor::format_seconds(workload.local_seconds));
}

void print_signature(const advisor::Workload& workload) {
  print_workload_heading(workload);
  Table table({{"REGION"},
               {"SIZE", Align::right},
               {"LOCAL", Align::right},
               {"REMOTE FAULTS", Align::right},
               {"FETCHED", Align::right},
               {"WRITTEN", Align::right}});
  for (const advisor::Region& region : workload.regions) {
    for (const auto& [share, traffic, refaults] : region.curve) {
      const bool is_first = share == region.curve.front().share;
      table.add({is_first ? region.name : "", is_first ? format_size(region.size) : "",
                 fmt::format("{}", share), fmt::format("{:.0f}", traffic.remote_faults),
                 format_size(static_cast<std::uint64_t>(traffic.bytes_read)),
                 format_size(static_cast<std::uint64_t>(traffic.bytes_written))});
    }
  }
  table.print();
}

Result<Exit> profile_workload(const Arguments& arguments) {
  return profile_and(arguments, [&](const Notebook&, const Experiment& experiment) {
    const advisor::Workload& workload = *experiment.workload();
    arguments.has(json_flag) ? print_json(signature_json(workload)) : print_signature(workload);
    return Status{};
  });
}

/// A workload, or one of its regions, on the plain, the late and the narrow link.
struct ClassedPart {
  std::optional<std::string> region;
  advisor::Shares shares;
  std::vector<advisor::Run> runs;

  std::string_view verdict() const {
    return name_of(advisor::classify({runs[0].seconds, runs[1].seconds, runs[2].seconds}));
  }
};

std::vector<ClassedPart> parts_to_class(const advisor::Workload& workload, double share,
                                        bool each_region) {
  const std::size_t count = workload.regions.size();
  std::vector<ClassedPart> parts{{std::nullopt, advisor::Shares(count, share)}};
  for (std::size_t index = 0; each_region && index < count; ++index) {
    parts.push_back({workload.regions[index].name, advisor::Shares(count, 1)});
    parts.back().shares[index] = share;
  }
  return parts;
}

void print_classes(const advisor::Workload& workload, const std::vector<ClassedPart>& parts,
                   double share, bool as_json) {
  if (as_json) {
    Json::Object document = signature_json(workload);
    document.emplace_back("share", share);
    document.emplace_back("classes", json_array(parts, [](const ClassedPart& part) {
                            return Json::Object{{"region", part.region},
                                                {"class", part.verdict()},
                                                {"runs", json_array(part.runs, timed_run_json)}};
                          }));
    return print_json(document);
  }
  print_workload_heading(workload);
  const std::string late = '+' + advisor::format_seconds(advisor::late_link.latency_seconds);
  const std::string narrow = advisor::format_rate(advisor::narrow_link.bandwidth);
  Table table({{"FAR"},
               {"LOCAL", Align::right},
               {"FREES", Align::right},
               {"PLAIN LINK", Align::right},
               {late, Align::right},
               {narrow, Align::right},
               {"CLASS"}});
  for (const ClassedPart& part : parts) {
    table.add({part.region.value_or("(all)"), fmt::format("{}", share),
               format_size(freed_bytes(workload, part.shares)),
               format_slowdown(part.runs[0].slowdown()), format_slowdown(part.runs[1].slowdown()),
               format_slowdown(part.runs[2].slowdown()), std::string(part.verdict())});
  }
  table.print();
}

Result<Exit> measure_workload(const Arguments& arguments) {
  PERDURE_ASSIGN(const auto repeats, arguments.number(advice_repeat, 1));
  std::optional<double> given;
  if (arguments.has(measured_share)) {
    PERDURE_ASSIGN(given, arguments.value(measured_share, advisor::parse_fraction));
  }
  if (given == 1.0) {
    return Error{ErrorKind::invalid_argument, "--local 1 leaves nothing far; give a smaller share"};
  }
  return profile_and(arguments, [&](const Notebook& notebook, Experiment& experiment) -> Status {
    const advisor::Workload& workload = *experiment.workload();
    const double share = given.value_or(std::max(0.5, workload.regions[0].curve.back().share));
    std::vector<ClassedPart> parts =
        parts_to_class(workload, share, arguments.has(measured_regions));
    ProgressBar progress("Measuring");
    std::size_t done = 0;
    for (ClassedPart& part : parts) {
      for (const advisor::Link& link :
           {advisor::Link{}, advisor::late_link, advisor::narrow_link}) {
        progress.show(share_of(done++, 3 * parts.size()));
        PERDURE_ASSIGN(const auto run, experiment.run(part.shares, link, repeats.value_or(3)));
        PERDURE_TRY(notebook.add(run));
        part.runs.push_back(run);
      }
    }
    progress.erase();
    print_classes(workload, parts, share, arguments.has(json_flag));
    return {};
  });
}

}  // namespace

Verb advise_profile_action() {
  return {"profile",
          "Only take a workload's signature, which is all that a prediction needs",
          {advice_folder, advice_workload, advice_timeout, json_flag, measured_command},
          profile_workload};
}

Verb advise_measure_action() {
  return {"measure",
          "Class a workload as latency-bound, bandwidth-bound or insensitive",
          {advice_folder, advice_workload, measured_regions, measured_share, advice_repeat,
           advice_timeout, json_flag, measured_command},
          measure_workload};
}

}  // namespace perdure::cli
