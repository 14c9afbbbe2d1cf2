#include <algorithm>

#include "base/log.hpp"
#include "output/progress_bar.hpp"
#include "output/removal_report.hpp"
#include "storage/store/manual_prune.hpp"
#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter keep_option{"--keep", Arity::required,
                                "How many versions of each series to keep; at least 1", "N"};
constexpr Parameter prune_prints_flag{"--fingerprints", Arity::flag,
                                      "Also delete the fingerprints of versions that are gone"};

Result<PrunedByHand> prune_with_progress(const OpenedStore& opened, const Series& series,
                                         std::uint32_t keep, const Arguments& arguments) {
  ProgressBar progress("checking the newest version");
  const bool keeps_prints = opened.settings.keep_fingerprints && !arguments.has(prune_prints_flag);
  return prune_by_hand(
      opened.store, opened.lowest(), series, keep,
      arguments.has(dry_run_flag) ? DryRun::yes : DryRun::no,
      [&](double fraction) { progress.show(fraction); },
      keeps_prints ? OldPrints::keep : OldPrints::remove);
}

Result<Exit> prune_series(const OpenedStore& opened, const Series& series, std::uint32_t keep,
                          const Arguments& arguments, RemovalReport& report) {
  PERDURE_ASSIGN(const PrunedByHand pruned, prune_with_progress(opened, series, keep, arguments));
  const ManualPrune& planned = pruned.plan;
  report.add(planned.removal, pruned.deleted);
  for (const WriteId& write : planned.unsound) {
    report.add_kept(series, write, "damaged",
                    fmt::format("it does not verify, and so is not counted; see {}",
                                opened.suggest("verify", label(series, write))));
  }
  if (planned.anchor || planned.unsound.empty()) return Exit::success;
  warn(fmt::format("no version of {} verifies on the {} tier, so none was removed",
                   to_string(series), opened.tier_name(opened.lowest())));
  return Exit::negative;
}

Result<Exit> run_prune(const Arguments& arguments) {
  PERDURE_ASSIGN(const auto keep, arguments.number(keep_option, 1));
  PERDURE_ASSIGN(const OpenedStore opened, open_store(arguments));
  PERDURE_ASSIGN(const std::vector<Series> chosen, chosen_series(opened, arguments));
  RemovalReport report(opened, arguments);
  Exit worst = Exit::success;
  bool has_failed = false;
  for (const Series& series : chosen) {
    const Result<Exit> pruned = prune_series(opened, series, keep.value_or(0), arguments, report);
    if (!pruned.ok()) log_error(pruned.error().within("cannot prune " + to_string(series)).message);
    has_failed = has_failed || !pruned.ok();
    worst = std::max(worst, pruned.ok() ? *pruned : exit_for(pruned.error()));
  }
  if (!has_failed || arguments.has(json_flag)) report.finish();
  return worst;
}

}  // namespace

Verb prune_verb() {
  return {"prune", "Delete all but the newest versions",
          with_store({series_filter, keep_option, prune_prints_flag, dry_run_flag}), run_prune};
}

}  // namespace perdure::cli
