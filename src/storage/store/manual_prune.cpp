#include "storage/store/manual_prune.hpp"

#include <algorithm>
#include <set>

#include "storage/store/prints.hpp"
#include "storage/store/prune.hpp"

namespace perdure {
namespace {

using Catalogue = std::vector<CatalogueEntry>;

constexpr int most_plans = 8;

/// The anchor and the newest complete versions before it, on whichever tiers they are.
std::set<WriteId> newest_versions(const Catalogue& catalogue, const PruneRequest& request) {
  std::set<WriteId> writes;
  std::set<std::uint64_t> versions;
  for (auto entry = catalogue.rbegin(); entry != catalogue.rend(); ++entry) {
    if (entry->write > request.anchor || entry->levels.empty() || entry->standing.is_passed_over())
      continue;
    if (versions.size() == request.keep) break;
    if (versions.insert(entry->write.version).second) writes.insert(entry->write);
  }
  return writes;
}

/// The newest version that the prune would take from a tier that is safer than any of the anchor's,
/// as a disk is above a persistent tier in memory.
std::optional<WriteId> last_safer(const Store& store, const Catalogue& catalogue,
                                  const PruneRequest& request) {
  const auto anchor = std::ranges::find(catalogue, request.anchor, &CatalogueEntry::write);
  for (auto entry = catalogue.rbegin(); entry != catalogue.rend(); ++entry) {
    if (entry->standing.is_passed_over()) continue;
    for (const Role role : store.roles()) {
      const bool is_safer = anchor->levels.lower_bound(store.level(role)) == anchor->levels.end();
      if (role < request.role && is_safer && entry->is_whole_on(role)) return entry->write;
    }
  }
  return std::nullopt;
}

Result<RemovalPlan> plan_around(const Store& store, const Catalogue& catalogue,
                                PruneRequest request) {
  PERDURE_ASSIGN(const Protections protections, find_protections(store, request.series));
  std::set<WriteId> wanted = newest_versions(catalogue, request);
  if (const auto safer = last_safer(store, catalogue, request)) wanted.insert(*safer);
  request.in_use = [&](const WriteId& write) {
    return wanted.contains(write) || protections.contains(write);
  };
  RemovalPlan plan{.series = request.series, .lowest = request.role};
  PERDURE_ASSIGN(plan.doomed, plan_prune(store, request));
  for (const auto& [write, why] : protections) {
    if (write < request.anchor && !wanted.contains(write)) plan.spared.emplace(write, why);
  }
  return plan;
}

/// Those of the versions before the anchor whose data is gone from every tier, or about to go.
Status doom_prints(const Store& store, const WriteId& anchor, RemovalPlan& plan) {
  PERDURE_ASSIGN(plan.doomed_prints,
                 find_outlived_prints(store, plan.lowest, plan.series, anchor, plan.doomed));
  PERDURE_ASSIGN(const Catalogue catalogue, read_catalogue(store, plan.series));
  for (const CatalogueEntry& entry : catalogue) {
    if (!std::ranges::binary_search(plan.doomed, entry.write))
      std::erase(plan.doomed_prints, entry.write);
  }
  return {};
}

}  // namespace

Result<ManualPrune> plan_manual_prune(const Store& store, Role role, const Series& series,
                                      std::uint32_t keep, const OnProgress& on_progress) {
  if (keep == 0) return Error{ErrorKind::invalid_argument, "a prune must keep at least 1 version"};
  PERDURE_ASSIGN(const Catalogue catalogue, read_catalogue(store, series));
  ManualPrune plan{.removal = {.series = series, .lowest = role}};
  for (auto entry = catalogue.rbegin(); entry != catalogue.rend(); ++entry) {
    if (!entry->is_whole_on(role) || entry->standing.is_passed_over()) continue;
    PERDURE_ASSIGN(RemovalPlan removal,
                   plan_around(store, catalogue, {role, series, entry->write, keep}));
    if (!removal.doomed.empty() || !plan.unsound.empty()) {
      PERDURE_ASSIGN(const Verdict verdict, verify_write(store, *entry, {role, on_progress}));
      if (!verdict.present) continue;
      // A damaged record doesn't keep a version from restoring.
      if (!verdict.is_restorable()) {
        plan.unsound.push_back(entry->write);
        continue;
      }
    }
    plan.anchor = entry->write;
    plan.removal = std::move(removal);
    break;
  }
  return plan;
}

Result<Deleted> carry_out(const Store& store, const ManualPrune& plan, DryRun dry_run) {
  if (dry_run == DryRun::yes || !plan.anchor || plan.removal.doomed.empty()) {
    return carry_out(store, plan.removal, dry_run);
  }
  const Role role = plan.removal.lowest;
  const Series& series = plan.removal.series;
  const Status committed = commit_write(store, role, series, *plan.anchor);
  if (committed.is(ErrorKind::no_space)) {
    // A full tier must still be prunable. Recovery needs no record, only the shards' names.
    PERDURE_TRY(store.tier(role).settle(write_folder(series, *plan.anchor)));
    PERDURE_TRY(store.tier(role).settle(series_folder(series)));
  } else if (!committed.ok()) {
    return store.on_tier(role, committed.error());
  }
  return carry_out(store, plan.removal);
}

Result<PrunedByHand> prune_by_hand(const Store& store, Role role, const Series& series,
                                   std::uint32_t keep, DryRun dry_run,
                                   const OnProgress& on_progress, OldPrints prints) {
  for (int plans = 1;; ++plans) {
    PERDURE_ASSIGN(ManualPrune plan, plan_manual_prune(store, role, series, keep, on_progress));
    if (prints == OldPrints::remove && plan.anchor)
      PERDURE_TRY(doom_prints(store, *plan.anchor, plan.removal));
    Result<Deleted> deleted = carry_out(store, plan, dry_run);
    if (deleted.is(ErrorKind::not_found) && plans < most_plans) continue;
    PERDURE_TRY(deleted);
    return PrunedByHand{std::move(plan), *std::move(deleted)};
  }
}

}  // namespace perdure
