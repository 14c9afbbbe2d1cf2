#include "output/print_list.hpp"
#include "output/progress_bar.hpp"
#include "output/verify_report.hpp"
#include "storage/store/copy_check.hpp"
#include "storage/store/prints.hpp"
#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter only_version{"NAME[@VERSION]", Arity::optional, "Only this series, or version"};
constexpr Parameter newest_verified{"--newest", Arity::flag,
                                    "Only the newest version of each series"};
constexpr Parameter repair_flag{"--repair", Arity::flag,
                                "Rewrite damaged and missing files from sound copies"};

using Catalogue = std::vector<CatalogueEntry>;

/// What is to be checked.
struct Scope {
  Catalogue writes;
  /// Of these, the fingerprints, which may be all that is left of a version.
  std::vector<VersionName> names;
};

/// Unlike a restart, this doesn't pass over a broken version in finding the newest.
Status add_series(const OpenedStore& opened, VersionName name, bool only_newest, Scope& scope) {
  PERDURE_ASSIGN(Catalogue entries, read_catalogue(opened.store, name.series));
  if (name.version || only_newest) {
    std::erase_if(entries, [&](const CatalogueEntry& entry) {
      return entry.state == WriteState::incomplete ||
             (name.version && entry.write.version != *name.version);
    });
  }
  if (entries.empty() && name.version &&
      printed_writes_of(opened.store, name.series, name.version).empty()) {
    PERDURE_ASSIGN(entries.emplace_back(), find_complete(opened, name));
  }
  if (only_newest && !name.version) {
    if (entries.empty()) return {};
    entries.erase(entries.begin(), entries.end() - 1);
    name.version = entries.back().write.version;
  }
  scope.writes.insert(scope.writes.end(), entries.begin(), entries.end());
  scope.names.push_back(std::move(name));
  return {};
}

Result<Scope> scope_of(const OpenedStore& opened, const Arguments& arguments,
                       VerifyReport& report) {
  const bool only_newest = arguments.has(newest_verified);
  Scope scope;
  if (arguments.has(only_version)) {
    PERDURE_ASSIGN(const VersionName name, parse_version_name(arguments.text(only_version)));
    PERDURE_TRY(add_series(opened, name, only_newest, scope));
    if (scope.writes.empty() &&
        (scope.names.empty() || printed_writes_of(opened.store, name.series, name.version).empty()))
      return no_such_version(opened, name);
    return scope;
  }
  PERDURE_ASSIGN(const std::vector<Series> all, list_series(opened.store));
  for (const Series& series : all) {
    const Status added = add_series(opened, {series}, only_newest, scope);
    if (!added.ok()) report.add_failure(added.error());
  }
  return scope;
}

void verify_identity(const Store& store, const Arguments& arguments, VerifyReport& report) {
  Tier& root = store.tier(store.roles().back());
  const Status checked = check_identity(root, /*repair=*/false);
  if (checked.ok()) return;
  std::optional<Status> repaired;
  if (arguments.has(repair_flag)) {
    repaired = arguments.has(dry_run_flag)
                   ? Status{}
                   : check_identity(root, /*repair=*/true, !store.has(Role::persistent));
  }
  report.add_bad_identity(checked.error(), repaired);
}

/// What one version's check leaves for those that share its files.
struct Findings {
  CheckedPacks packs;
  std::map<std::string, Status> repairs;  ///< By path. A second try would end the same way.
};

Result<CheckedWrite> check(const Store& store, const CatalogueEntry& entry,
                           const Arguments& arguments, const OnProgress& on_progress,
                           Findings& earlier) {
  const VerifyOptions options{.on_progress = on_progress, .checked = &earlier.packs};
  PERDURE_ASSIGN(const Verdict found, verify_write(store, entry, options));
  CheckedWrite checked{.entry = entry, .found = found, .now = found};
  if (!arguments.has(repair_flag)) return checked;
  const DryRun dry_run = arguments.has(dry_run_flag) ? DryRun::yes : DryRun::no;
  bool tried_any = false;
  for (const RepairStep& step : plan_repair(found)) {
    const auto [outcome, is_new] = earlier.repairs.try_emplace(step.finding.path);
    if (is_new) {
      outcome->second = repair(store, entry.series, entry.write, step, dry_run);
      if (dry_run == DryRun::no) earlier.packs.forget(step.finding.path);
      tried_any = true;
    }
    checked.repairs.push_back({step, outcome->second});
  }
  if (dry_run == DryRun::no && tried_any) {
    PERDURE_ASSIGN(checked.now, verify_write(store, entry, options));
  }
  return checked;
}

Status verify_prints(const Store& store, const VersionName& name, VerifyReport& report) {
  PERDURE_ASSIGN(const auto writes, list_printed_writes(store, name.series));
  for (const WriteId& write : writes) {
    if (name.version && write.version != *name.version) continue;
    PERDURE_ASSIGN(const PrintedWrite printed, find_prints(store, name.series, write));
    for (const PrintedWrite::File& file : printed.files) {
      report.add_prints(name.series, write, check_prints(store, name.series, write, file));
    }
  }
  return {};
}

Result<Exit> run_verify(const Arguments& arguments) {
  PERDURE_ASSIGN(const OpenedStore opened, open_store(arguments));
  VerifyReport report(opened, arguments.has(json_flag), arguments.has(dry_run_flag));
  PERDURE_ASSIGN(const Scope scope, scope_of(opened, arguments, report));
  const Catalogue& chosen = scope.writes;
  verify_identity(opened.store, arguments, report);
  ProgressBar progress("verifying");
  Findings findings;
  for (std::size_t index = 0; index < chosen.size(); ++index) {
    const auto parity = verify_parity(opened.store, chosen[index].series, chosen[index].write);
    parity.ok() ? report.add_parity(chosen[index], *parity) : report.add_failure(parity.error());
    if (chosen[index].state == WriteState::incomplete) {
      report.add_incomplete(chosen[index]);
      continue;
    }
    const auto show = [&](double part) { progress.show(share_of(index, chosen.size(), part)); };
    const auto checked = check(opened.store, chosen[index], arguments, show, findings);
    progress.erase();
    if (!checked.ok()) {
      report.add_failure(checked.error());
    } else if (checked->found.present) {
      report.add(*checked);
    }
  }
  for (const VersionName& name : scope.names) {
    const Status searched = verify_prints(opened.store, name, report);
    if (!searched.ok()) report.add_failure(searched.error());
  }
  return report.finish();
}

}  // namespace

Verb verify_verb() {
  return {"verify", "Check every stored byte, and repair from sound copies",
          with_store({only_version, newest_verified, repair_flag, dry_run_flag}), run_verify};
}

}  // namespace perdure::cli
