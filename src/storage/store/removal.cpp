#include "storage/store/removal.hpp"

#include <algorithm>
#include <set>

#include "storage/store/damage_notes.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/prints.hpp"

namespace perdure {
namespace {

/// Someone who asks for space wants it more than a job does, which has to spare its bandwidth.
constexpr double repack_below = 0.9;

void protect(Protections& protections, const WriteId& write, Protection why) {
  Protection& known = protections.try_emplace(write, why).first->second;
  known = std::min(known, why);
}

void add_hold(Protections& protections, const SeriesListing& listing, const HoldName& hold) {
  for (auto next = listing.writes.rbegin(); next != listing.writes.rend(); ++next) {
    const auto& [write, listed] = *next;
    if (write.attempt != hold.attempt || listed.is_retired()) continue;
    if (hold.sequence) {
      if (write.sequence == *hold.sequence) protect(protections, write, Protection::being_read);
    } else {
      protect(protections, write, Protection::running_job);
      if (listed.committed) return;
    }
  }
}

/// Also deletes what dead processes left in the folder, which would keep it from going.
Status remove_series_if_empty(const Store& store, Role role, const Series& series) {
  Tier& tier = store.tier(role);
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier, series));
  const auto in_force = [&](const HoldName& hold) {
    return is_in_force(hold, store.clock().wall());
  };
  if (!listing.writes.empty() || std::ranges::any_of(listing.holds, in_force)) return {};
  for (const HoldName& hold : listing.holds) PERDURE_TRY(tier.remove(hold_key(series, hold)));
  for (const auto& [write, key] : listing.unfinished) PERDURE_TRY(tier.remove(key));
  for (const auto& [hold, key] : listing.unfinished_holds) {
    if (!in_force(hold)) PERDURE_TRY(tier.remove(key));
  }
  PERDURE_ASSIGN(const auto notes, list_damaged_packs(tier, series));
  for (const std::string& pack : notes) PERDURE_TRY(forget_damage(tier, series, pack));
  PERDURE_TRY(tier.remove_folder(series_folder(series)));
  return series.owner ? tier.remove_folder(owner_folder(series.owner)) : Status{};
}

/// After the data, so that a version which turns out to stay keeps them.
Status carry_out_on_prints(const Store& store, const RemovalPlan& plan, DryRun dry_run,
                           Deleted& deleted) {
  for (const WriteId& write : plan.doomed_prints) {
    if (std::ranges::binary_search(plan.doomed, write) &&
        !std::ranges::binary_search(deleted.writes, write)) {
      continue;
    }
    PERDURE_ASSIGN(const PrintedWrite printed, find_prints(store, plan.series, write));
    deleted.freed_bytes += size_of(store, printed);
    deleted.prints.push_back(write);
    for (const Role role : store.roles()) {
      if (role > plan.lowest || dry_run == DryRun::yes) break;
      const Status removed = remove_prints(store.tier(role), plan.series, write);
      if (!removed.ok()) return store.on_tier(role, removed.error());
    }
  }
  return {};
}

}  // namespace

Result<Protections> find_protections(const Store& store, const Series& series) {
  Protections protections;
  for (const Role role : store.roles()) {
    PERDURE_ASSIGN(const SeriesListing listing, list_writes(store.tier(role), series));
    for (const HoldName& hold : listing.holds) {
      if (is_in_force(hold, store.clock().wall())) add_hold(protections, listing, hold);
    }
    for (const auto& [write, listed] : listing.writes) {
      if (listed.pinned) protect(protections, write, Protection::pinned);
      if (role != Role::staging) continue;
      PERDURE_ASSIGN(const auto ranks, list_shards(store.tier(role), series, write));
      const bool live = has_live_slot(store.tier(role), series, write, ranks);
      if (live) protect(protections, write, Protection::running_job);
    }
  }
  return protections;
}

Result<RemovalPlan> plan_removal(const Store& store, const Series& series,
                                 std::optional<std::uint64_t> version) {
  // Not the catalogue, which leaves out half-deleted writes and those that have only part files.
  std::set<WriteId> writes;
  for (const Role role : store.roles()) {
    PERDURE_ASSIGN(const SeriesListing listing, list_writes(store.tier(role), series));
    for (const auto& [write, listed] : listing.writes) {
      if (!listed.is_retired() && (!version || write.version == *version)) writes.insert(write);
    }
  }
  PERDURE_ASSIGN(const auto printed, list_printed_writes(store, series));
  for (const WriteId& write : printed) {
    if (!version || write.version == *version) writes.insert(write);
  }
  PERDURE_ASSIGN(const Protections protections, find_protections(store, series));
  RemovalPlan plan{series};
  for (const WriteId& write : writes) {
    if (const auto found = protections.find(write); found != protections.end()) {
      plan.spared.insert(*found);
    } else {
      plan.doomed.push_back(write);
    }
  }
  std::ranges::set_intersection(plan.doomed, printed, std::back_inserter(plan.doomed_prints));
  return plan;
}

Result<Deleted> carry_out(const Store& store, const RemovalPlan& plan, DryRun dry_run) {
  const ReclaimOptions options{.repack_below = repack_below,
                               .review_from = WriteId{},
                               .measure = true,
                               .dry_run = dry_run == DryRun::yes};
  // Fastest tier first: if this is cut short, nothing is left that a flush would bring back.
  Deleted total{plan.doomed};
  for (const Role role : store.roles()) {
    if (role > plan.lowest) break;
    PERDURE_ASSIGN(const SeriesListing listing, list_writes(store.tier(role), plan.series));
    const auto is_here = [&](const WriteId& write) {
      const auto listed = listing.writes.find(write);
      return listed != listing.writes.end() && !listed->second.is_retired();
    };
    std::vector<WriteId> here;
    std::ranges::copy_if(total.writes, std::back_inserter(here), is_here);
    const Result<Deleted> deleted = delete_writes(store, role, plan.series, here, options);
    if (!deleted.ok()) return store.on_tier(role, deleted.error());
    total.freed_bytes += deleted->freed_bytes;
    std::erase_if(total.writes, [&](const WriteId& write) {
      return is_here(write) && !std::ranges::binary_search(deleted->writes, write);
    });
  }
  PERDURE_TRY(carry_out_on_prints(store, plan, dry_run, total));
  for (const Role role : store.roles()) {
    if (role > plan.lowest || options.dry_run) break;
    PERDURE_TRY(remove_series_if_empty(store, role, plan.series));
  }
  return total;
}

}  // namespace perdure
