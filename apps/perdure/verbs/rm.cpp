#include "checkpoint/staging/leftovers.hpp"
#include "output/phrases.hpp"
#include "output/removal_report.hpp"
#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter target{"NAME[@VERSION]", Arity::required,
                           "A version, such as heat@40; without a number, the whole series"};

Error refusal(const OpenedStore& opened, const RemovalPlan& plan) {
  const auto& [write, why] = *plan.spared.begin();
  std::string message = fmt::format("cannot remove {}: {}", label(plan.series, write),
                                    explain(opened, plan.series, write, why));
  if (plan.spared.size() > 1) {
    message += fmt::format("; {} pinned or held too",
                           counted(plan.spared.size() - 1, "other write is", "other writes are"));
  }
  return {ErrorKind::busy, plan.doomed.empty() ? message : message + "; nothing was removed"};
}

Result<Exit> run_rm(const Arguments& arguments) {
  PERDURE_ASSIGN(const VersionName name, parse_version_name(arguments.text(target)));
  PERDURE_ASSIGN(const OpenedStore opened, open_store(arguments));
  PERDURE_ASSIGN(const RemovalPlan plan, plan_removal(opened.store, name.series, name.version));
  if (!plan.spared.empty()) return refusal(opened, plan);
  if (plan.doomed.empty()) return no_such_version(opened, name);

  const DryRun dry_run = arguments.has(dry_run_flag) ? DryRun::yes : DryRun::no;
  PERDURE_ASSIGN(const Deleted removed, carry_out(opened.store, plan, dry_run));
  if (dry_run == DryRun::no) reclaim_staging(opened.store);
  RemovalReport report(opened, arguments);
  report.add(plan, removed);
  report.finish();
  return removed.writes == plan.doomed ? Exit::success : Exit::failure;
}

}  // namespace

Verb rm_verb() {
  return {"rm", "Delete one version, or a whole series", with_store({target, dry_run_flag}),
          run_rm};
}

}  // namespace perdure::cli
