#include "output/print_list.hpp"
#include "output/progress_bar.hpp"
#include "output/verify_report.hpp"
#include "storage/store/copy_check.hpp"
#include "storage/store/prints.hpp"
#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter only_version{"NAME[@VERSION]", Arity::optional,
                                 "Only this version; without a number, the newest"};
constexpr Parameter repair_flag{"--repair", Arity::flag,
                                "Rewrite damaged and missing files from sound copies"};

using Catalogue = std::vector<CatalogueEntry>;

Result<Catalogue> whole_store(const Store& store, VerifyReport& report) {
  PERDURE_ASSIGN(const std::vector<Series> all, list_series(store));
  Catalogue chosen;
  for (const Series& series : all) {
    const auto entries = read_catalogue(store, series);
    if (entries.ok()) {
      chosen.insert(chosen.end(), entries->begin(), entries->end());
    } else {
      report.add_failure(entries.error());
    }
  }
  return chosen;
}

/// Unlike a restart, this doesn't pass over a broken version in finding the newest.
Result<Catalogue> one_version(const OpenedStore& opened, std::string_view text) {
  PERDURE_ASSIGN(const VersionName name, parse_version_name(text));
  PERDURE_ASSIGN(Catalogue entries, read_catalogue(opened.store, name.series));
  std::erase_if(entries, [&](const CatalogueEntry& entry) {
    return entry.state == WriteState::incomplete ||
           (name.version && entry.write.version != *name.version);
  });
  if (entries.empty()) {
    if (name.version && !printed_writes_of(opened.store, name.series, name.version).empty())
      return entries;
    PERDURE_ASSIGN(const CatalogueEntry completed_since, find_complete(opened, name));
    return Catalogue{completed_since};
  }
  return name.version ? entries : Catalogue{entries.back()};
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

/// Also those of versions whose data is gone.
Status verify_chosen_prints(const Store& store, const Arguments& arguments, const Catalogue& chosen,
                            VerifyReport& report) {
  if (arguments.has(only_version)) {
    PERDURE_ASSIGN(VersionName name, parse_version_name(arguments.text(only_version)));
    if (!chosen.empty()) name.version = chosen.back().write.version;
    return verify_prints(store, name, report);
  }
  PERDURE_ASSIGN(const std::vector<Series> all, list_series(store));
  for (const Series& series : all) {
    const Status searched = verify_prints(store, {series}, report);
    if (!searched.ok()) report.add_failure(searched.error());
  }
  return {};
}

Result<Exit> run_verify(const Arguments& arguments) {
  PERDURE_ASSIGN(const OpenedStore opened, open_store(arguments));
  VerifyReport report(opened, arguments.has(json_flag), arguments.has(dry_run_flag));
  PERDURE_ASSIGN(const Catalogue chosen, arguments.has(only_version)
                                             ? one_version(opened, arguments.text(only_version))
                                             : whole_store(opened.store, report));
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
  const Status searched = verify_chosen_prints(opened.store, arguments, chosen, report);
  if (!searched.ok()) report.add_failure(searched.error());
  return report.finish();
}

}  // namespace

Verb verify_verb() {
  return {"verify", "Check every stored byte, and repair from sound copies",
          with_store({only_version, repair_flag, dry_run_flag}), run_verify};
}

}  // namespace perdure::cli
