#include <algorithm>

#include "base/log.hpp"
#include "base/units.hpp"
#include "flush/drain.hpp"
#include "output/phrases.hpp"
#include "output/progress_bar.hpp"
#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

void print_salvage(const OpenedStore& opened, const Series& series, const Salvaged& done,
                   bool dry_run) {
  const std::string version = label(series, done.write);
  if (done.missing.empty() && !done.rebuilt.empty()) {
    fmt::print("{} {} of {} from parity; that makes it {}\n", dry_run ? "would rebuild" : "rebuilt",
               describe_ranks(done.rebuilt), version, name_of(opened.store.level(opened.lowest())));
  } else if (!done.missing.empty()) {
    fmt::print("{} parity of {} on the {} tier; flush the job's other nodes to get {}\n",
               dry_run ? "would leave" : "left", version, opened.tier_name(opened.lowest()),
               describe_ranks(done.missing));
  }
}

void print_drain(const OpenedStore& opened, const DrainOutcome& outcome, bool dry_run) {
  for (const auto& [transfer, moved] : outcome.transfers) {
    const std::string state =
        moved.complete
            ? fmt::format("that makes it {}", name_of(opened.store.level(transfer.target)))
            : fmt::format("the rest of its {} are not there",
                          counted(transfer.write.ranks, "shard"));
    fmt::print("{} {} of {} to the {} tier; {}\n", dry_run ? "would flush" : "flushed",
               describe_ranks(moved.ranks), label(transfer.series, transfer.write),
               opened.tier_name(transfer.target), state);
  }
  for (const auto& [series, done] : outcome.salvaged) print_salvage(opened, series, done, dry_run);
  if (outcome.transfers.empty() && outcome.salvaged.empty() && outcome.failures.empty()) {
    fmt::print("nothing to flush\n");
  }
  if (outcome.freed_bytes > 0) {
    fmt::print("freed {} of staging memory\n", format_size(outcome.freed_bytes));
  }
  if (outcome.staging_bytes == 0 || opened.store.address().staging_is_kept) return;
  fmt::print("{} {} in {}{}\n", format_size(outcome.staging_bytes), dry_run ? "is" : "stays",
             opened.store.address().staging,
             dry_run ? "" : ", for a running job or for versions that are not yet safe");
}

void print_drain_json(const OpenedStore& opened, const DrainOutcome& outcome, bool dry_run) {
  const auto to_json = [&](const auto& entry) {
    const auto& [transfer, moved] = entry;
    return write_fields(transfer.series, transfer.write,
                        {{"tier", opened.tier_name(transfer.target)},
                         {"ranks", json_array(moved.ranks)},
                         {"complete", moved.complete}});
  };
  const auto salvage_to_json = [](const auto& entry) {
    const auto& [series, done] = entry;
    return write_fields(
        series, done.write,
        {{"rebuilt", json_array(done.rebuilt)}, {"missing", json_array(done.missing)}});
  };
  print_json({{"dry_run", dry_run},
              {"parity", json_array(outcome.salvaged, salvage_to_json)},
              {"flushed", json_array(outcome.transfers, to_json)},
              {"freed_bytes", outcome.freed_bytes},
              {"staging_bytes", outcome.staging_bytes},
              {"errors", json_array(outcome.failures, [](const Error& e) { return e.message; })}});
}

Result<DrainOutcome> drain_with_progress(const OpenedStore& opened) {
  ProgressBar progress("flushing");
  return drain(opened.store, opened.settings.timeout, [&](double done) { progress.show(done); });
}

Result<Exit> run_flush(const Arguments& arguments) {
  PERDURE_ASSIGN(const OpenedStore opened, open_store(arguments));
  const bool dry_run = arguments.has(dry_run_flag);
  PERDURE_ASSIGN(const DrainOutcome outcome,
                 dry_run ? plan_drain(opened.store) : drain_with_progress(opened));
  (arguments.has(json_flag) ? print_drain_json : print_drain)(opened, outcome, dry_run);
  Exit worst = Exit::success;
  for (const Error& failure : outcome.failures) {
    log_error(failure.message);
    worst = std::max(worst, exit_for(failure));
  }
  return worst;
}

}  // namespace

Verb flush_verb() {
  return {"flush", "Save what dead jobs left on this node, and free their memory",
          with_store({dry_run_flag}), run_flush};
}

}  // namespace perdure::cli
