#include "advise/advice_arguments.hpp"

#include "base/setting_values.hpp"
#include "memory/advisor/link_probe.hpp"
#include "memory/advisor/quantities.hpp"
#include "system/interruption.hpp"
#include "system/process_tree.hpp"

namespace perdure::cli {

Result<double> confidence_given(const Arguments& arguments) {
  return arguments.value(advice_confidence, advisor::parse_fraction, advisor::default_confidence);
}

Result<advisor::Notebook> open_notebook(const Arguments& arguments, bool creates) {
  const std::string folder = arguments.text(advice_folder);
  return creates ? advisor::Notebook::create(folder) : advisor::Notebook::open(folder);
}

Result<advisor::Link> link_given(const Arguments& arguments) {
  return advisor::find_link({arguments.text(advice_pool), arguments.text(advice_latency),
                             arguments.text(advice_bandwidth), arguments.text(advice_load)});
}

Result<std::vector<advisor::Shares>> shares_given(const Arguments& arguments,
                                                  const advisor::Workload& workload) {
  std::vector<advisor::Shares> all;
  for (const std::string& text : arguments.all(advice_shares)) {
    const Result<advisor::Shares> shares = advisor::parse_shares(workload, text);
    if (!shares.ok()) return shares.error().within(advice_shares.name);
    all.push_back(*shares);
  }
  if (!all.empty()) return all;
  return Error{ErrorKind::invalid_argument, "say how much of it stays local, as in --local 0.5"};
}

Result<Exit> with_patience(const Arguments& arguments,
                           const std::function<Result<Exit>(const advisor::Patience&)>& action) {
  advisor::Patience patience{.interrupted = was_interrupted};
  PERDURE_ASSIGN(patience.timeout,
                 arguments.value(advice_timeout, parse_positive_duration, patience.timeout));
  defer_interruptions();
  Result<Exit> exit = [&] {
    const DescendantGuard descendants;
    patience.end_strays = [&] { descendants.end_all(); };
    return action(patience);
  }();
  die_if_interrupted();
  return exit;
}

std::string format_slowdown(double slowdown) { return fmt::format("{:.2f}x", slowdown); }

Json::Object link_json(const advisor::Link& link) {
  return {{"latency_seconds", link.latency_seconds},
          {"bandwidth", link.bandwidth > 0 ? Json(link.bandwidth) : Json()},
          {"load", link.load}};
}

Json::Object shares_json(const advisor::Workload& workload, const advisor::Shares& shares) {
  Json::Object object;
  for (std::size_t index = 0; index < shares.size(); ++index) {
    object.emplace_back(workload.regions[index].name, shares[index]);
  }
  return object;
}

Json::Object timed_run_json(const advisor::Run& run) {
  return {{"workload", run.workload->name},
          {"shares", shares_json(*run.workload, run.shares)},
          {"freed_bytes", freed_bytes(*run.workload, run.shares)},
          {"link", link_json(run.link)},
          {"seconds", run.seconds},
          {"local_seconds", run.local_seconds},
          {"slowdown", run.slowdown()}};
}

}  // namespace perdure::cli
