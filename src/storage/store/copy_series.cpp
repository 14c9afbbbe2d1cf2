#include "storage/store/copy_series.hpp"
#include "base/log.hpp"

#include <algorithm>

#include "storage/store/copy_plan.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/print_delivery.hpp"

namespace perdure {
namespace {

using Outcome = Arrival::Outcome;

Result<SeriesFacts> gather_facts(const Store& store, const Series& series) {
  SeriesFacts facts;
  PERDURE_ASSIGN(facts.entries, read_catalogue(store, series));
  for (const CatalogueEntry& entry : facts.entries) facts.attempts.insert(entry.write.attempt);
  PERDURE_ASSIGN(const auto printed, list_printed_writes(store, series));
  for (const WriteId& write : printed) facts.attempts.insert(write.attempt);
  for (const Role role : store.roles()) {
    PERDURE_ASSIGN(const SeriesListing listing, list_writes(store.tier(role), series));
    for (const auto& [write, listed] : listing.writes) facts.attempts.insert(write.attempt);
    for (const HoldName& hold : listing.holds) {
      if (hold.sequence || !is_in_force(hold, store.clock().wall())) continue;
      facts.attempts.insert(hold.attempt);
      facts.running.insert(hold.attempt);
    }
  }
  return facts;
}

/// A write that has been replaced is of use only if somebody has pinned it.
std::vector<CatalogueEntry> choose(std::vector<CatalogueEntry> entries,
                                   const CopyRequest& request) {
  std::erase_if(entries, [&](const CatalogueEntry& entry) {
    return (request.version && entry.write.version != *request.version) ||
           (entry.state == WriteState::replaced && !entry.pinned) ||
           (entry.state == WriteState::incomplete && (request.only_newest || request.version));
  });
  if (!request.only_newest || entries.empty()) return entries;
  const auto newest = std::find_if(entries.rbegin(), entries.rend(), [](const auto& entry) {
    return !entry.standing.is_passed_over();
  });
  return {newest == entries.rend() ? entries.back() : *newest};
}

Status check_welcome(const CopyPlan& plan, const Store& destination, const CopyRequest& request) {
  const std::string root = destination.tier(destination.roles().back()).locate("");
  if (plan.overtakes_a_job) {
    return make_error(ErrorKind::exists,
                      "a running job is writing {} to {}; wait for it to end, or choose another "
                      "destination",
                      to_string(request.series), root);
  }
  if (plan.in_the_way.empty() || request.options.supersede) return {};
  return make_error(ErrorKind::exists,
                    "{} has {} from another job; choose another destination, or give --supersede "
                    "to make the copies the newest there, in place of versions with their numbers",
                    root, describe(request.series, plan.in_the_way.back()));
}

/// Whether it was pruned before its hold took effect, or has left staging, which takes none.
bool has_gone(const Store& source, const CatalogueEntry& entry) {
  const auto now = read_catalogue(source, entry.series);
  return now.ok() && std::ranges::none_of(*now, [&](const CatalogueEntry& other) {
           return other.write == entry.write && other.state != WriteState::incomplete;
         });
}

/// What becomes of a step that isn't carried out, if it is such.
std::optional<Arrival> foregone(const CopyStep& step, bool dry_run) {
  Arrival arrival{step.from.series, step.to, step.is_there ? Outcome::present : Outcome::written};
  if (step.from.state == WriteState::broken) {
    arrival.fail({ErrorKind::damaged, "some of its shards are missing"});
  } else if (step.is_hidden) {
    arrival.fail({ErrorKind::exists,
                  "the destination has a later version with that number; delete that with "
                  "`perdure rm` first"});
  } else if (!dry_run) {
    return std::nullopt;
  }
  return arrival;
}

/// It goes ahead of the copy, which no restart may take meanwhile.
Status copy_objection(const Store& source, const CopyStep& step, Tier& target) {
  const CatalogueEntry& from = step.from;
  if (!from.standing.is_passed_over()) return {};
  PERDURE_TRY(put_standing(target, from.series, step.to, from.standing,
                           read_reason(source, from.series, from.write, from.standing)));
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(target, from.series));
  if (listing.may_pass_over(step.to)) return {};
  warn(fmt::format("restarts pass over {} in the source, but {} has accepted its copy",
                   describe(from.series, step.to), target.locate("")));
  return {};
}

Status carry_out(const CopyPlan& plan, const Store& source, const Store& destination,
                 const CopyRequest& request, const IntakeObserver& observer) {
  PERDURE_ASSIGN(const Role role, intake_role(destination));
  Holds holds(source);
  std::vector<bool> is_held;
  for (const CopyStep& step : plan.steps) {
    PERDURE_ASSIGN(const bool held, hold_entry(holds, step.from));
    is_held.push_back(held);
  }

  Intake intake(destination, role, request.series, request.options);
  for (std::size_t index = 0; index < plan.steps.size(); ++index) {
    const CopyStep& step = plan.steps[index];
    if (const std::optional<Arrival> arrival = foregone(step, /*dry_run=*/false)) {
      observer.on_arrival(*arrival);
      continue;
    }
    PERDURE_TRY(copy_objection(source, step, destination.tier(role)));
    const auto open = [&](std::uint32_t rank) {
      return open_shard_source(source, {request.series, step.from.write, rank});
    };
    const auto show = [&](double part) {
      observer.on_progress((static_cast<double>(index) + part) /
                           static_cast<double>(plan.steps.size()));
    };
    const Arrival gone{request.series, step.to, Outcome::skipped, "it has just been deleted"};
    const Result<Arrival> arrival =
        is_held[index] ? intake.take({step.to, step.from.pinned, open, show}) : gone;
    if (!arrival.ok()) {
      return arrival.error().within("cannot copy " + describe(request.series, step.to));
    }
    const bool went = arrival->outcome == Outcome::damaged && has_gone(source, step.from);
    observer.on_arrival(went ? gone : *arrival);
  }
  return {};
}

/// Those of the versions that are copied, and of those whose data is gone. Without data, they would
/// hide another job's version of that number, and nothing has asked whether they may.
bool wants_prints(const WriteId& write, const CopyPlan& plan, const CopyRequest& request) {
  const auto is_its = [&](const CopyStep& step) { return step.from.write == write; };
  if (std::ranges::any_of(plan.steps, is_its)) return true;
  return !request.only_newest && request.version.value_or(write.version) == write.version &&
         (request.options.supersede ||
          std::ranges::count(plan.foreign, write.version, &WriteId::version) == 0);
}

Status carry_prints(const CopyPlan& plan, const Store& source, const Store* destination,
                    const CopyRequest& request, const IntakeObserver& observer) {
  PERDURE_ASSIGN(const auto writes, list_printed_writes(source, request.series));
  for (const WriteId& write : writes) {
    const auto generation = plan.generations.find(write.attempt.id);
    if (generation == plan.generations.end() || !wants_prints(write, plan, request)) continue;
    PERDURE_ASSIGN(const PrintedWrite printed, find_prints(source, request.series, write));
    if (!printed.is_whole()) continue;
    const Result<Arrival> arrival = deliver_prints(source, request.series, printed, destination,
                                                   generation->second, request.options);
    if (!arrival.ok()) {
      return arrival.error().within("cannot copy the fingerprints of " +
                                    describe(request.series, write));
    }
    observer.on_prints(*arrival);
  }
  return {};
}

void note_order(const CopyPlan& plan, const Series& series, const IntakeObserver& observer) {
  if (plan.foreign.empty() || plan.steps.empty()) return;
  const WriteId& other = plan.foreign.back();
  if (other > plan.steps.back().to) {
    observer.on_note(fmt::format("the destination has the later {}, which stays its newest",
                                 describe(series, other)));
  } else if (!std::ranges::all_of(plan.steps, &CopyStep::is_there)) {
    observer.on_note(fmt::format("the copies follow {}, whose run the source doesn't have",
                                 describe(series, other)));
  }
}

}  // namespace

Status copy_series(const Store& source, const Store* destination, const CopyRequest& request,
                   const IntakeObserver& observer) {
  PERDURE_ASSIGN(const SeriesFacts ours, gather_facts(source, request.series));
  SeriesFacts theirs;
  if (destination != nullptr) {
    PERDURE_ASSIGN(theirs, gather_facts(*destination, request.series));
  }
  std::vector<CatalogueEntry> chosen = choose(ours.entries, request);
  std::erase_if(chosen, [&](const CatalogueEntry& entry) {
    if (entry.state != WriteState::incomplete) return false;
    observer.on_arrival({entry.series, entry.write, Outcome::skipped, "it is incomplete"});
    return true;
  });
  const CopyPlan plan = plan_copy(chosen, ours, theirs);
  if (destination != nullptr) PERDURE_TRY(check_welcome(plan, *destination, request));
  if (request.options.dry_run) {
    for (const CopyStep& step : plan.steps) observer.on_arrival(*foregone(step, /*dry_run=*/true));
  } else {
    PERDURE_TRY(carry_out(plan, source, *destination, request, observer));
  }
  PERDURE_TRY(carry_prints(plan, source, destination, request, observer));
  note_order(plan, request.series, observer);
  return {};
}

}  // namespace perdure
