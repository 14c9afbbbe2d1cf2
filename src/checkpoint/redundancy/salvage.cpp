#include "checkpoint/redundancy/salvage.hpp"

#include <algorithm>

#include "checkpoint/redundancy/atlas.hpp"
#include "checkpoint/redundancy/rebuild.hpp"
#include "checkpoint/staging/leftover_parity.hpp"
#include "storage/store/event_log.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/prune.hpp"
#include "storage/store/records.hpp"
#include "storage/store/slot_file.hpp"

namespace perdure {
namespace {

constexpr Atlas::Place this_node = 0;

Status copy_parity(const Store& store, ParityFile& file, Role target, const ParityId& id) {
  PERDURE_ASSIGN(const auto writer, ParityWriter::begin(store, target, id, file.transforms(), 0));
  for (std::size_t number = 0; number < file.pieces().size(); ++number) {
    const ParityPiece& piece = file.pieces()[number];
    const auto stream = file.stream(number);
    WeightedSum sum;
    PERDURE_TRY(sum.add(*stream, 1, 0, piece.size()));
    PERDURE_TRY(writer->add(piece, [&](MutableBytes out) { return sum.read(out); }));
  }
  return writer->finish();
}

class Salvage {
 public:
  Salvage(const Store& store, const Series& series, const WriteId& write, bool dry_run)
      : store_(store), target_(store.lowest()), series_(series), dry_run_(dry_run), done_{write} {}

  Result<Salvaged> run() {
    const Status gathered = gather();
    if (dry_run_) return gathered.ok() ? Result<Salvaged>(done_) : gathered.error();
    // A node that gets there first clears away the parity that this one is reading or writing.
    PERDURE_ASSIGN(const auto arrived, list_shards(store_.tier(target_), series_, done_.write));
    if (arrived.size() == done_.write.ranks) {
      done_.missing.clear();
      PERDURE_TRY(commit());
    } else {
      PERDURE_TRY(gathered);
    }
    return done_;
  }

 private:
  /// After leaving its parity it looks again, so the last of several at once sees all.
  Status gather() {
    PERDURE_TRY(rebuild());
    if (done_.missing.empty()) return {};
    PERDURE_TRY(leave_parity());
    return dry_run_ ? Status{} : rebuild();
  }

  Status commit() {
    PERDURE_TRY(commit_write(store_, target_, series_, done_.write));
    Event event = event_about("complete", series_, done_.write);
    event.level = name_of(store_.level(target_));
    EventLog(store_, done_.write.attempt, 0).add(std::move(event));
    return {};
  }

  /// Only if that makes the write whole. Until then, a missing shard may be on a node yet to come.
  Status rebuild() {
    const WriteId& write = done_.write;
    PERDURE_ASSIGN(const auto arrived, list_shards(store_.tier(target_), series_, write));
    Inventory shared{{arrived.begin(), arrived.end()}};
    shared.add_parity(store_, target_, series_, write);
    Atlas atlas(write.ranks);
    atlas.add(Atlas::shared_tier, shared);
    Inventory here = take_inventory(store_, series_, write);
    // A shard that its flush didn't bring, as when it is damaged, is as good as lost.
    if (!dry_run_) here.shards.clear();
    atlas.add(this_node, here);
    done_.missing.clear();
    for (std::uint32_t rank = 0; rank < write.ranks; ++rank) {
      if (atlas.places_of(rank).empty()) done_.missing.insert(rank);
    }
    if (!atlas.lost().empty()) return {};
    for (const std::uint32_t rank : std::exchange(done_.missing, {})) {
      done_.rebuilt.insert(rank);
      if (dry_run_) continue;
      const Recipe recipe = atlas.recipe(rank, this_node, {});
      PERDURE_ASSIGN(const auto copy, open_from_recipe(store_, {}, {series_, write, rank}, recipe));
      PERDURE_TRY(copy_shard(store_, *copy, target_));
    }
    return {};
  }

  Status leave_parity() {
    const auto is_of_use = [&](const ParityPiece& piece) {
      return std::ranges::any_of(piece.stripe, [&](const Segment& segment) {
        return done_.missing.contains(segment.rank);
      });
    };
    for (const Role role : store_.roles()) {
      if (store_.is_shared(role)) continue;
      PERDURE_ASSIGN(const auto names, list_parity(store_.tier(role), series_, done_.write));
      for (const ParityName& name : names) {
        const ParityId id{series_, done_.write, name};
        const auto file = ParityFile::open(store_, role, id);
        if (file.is(ErrorKind::damaged)) continue;  // As good as lost.
        PERDURE_TRY(file);
        if (std::ranges::none_of((*file)->pieces(), is_of_use)) continue;
        done_.left_parity = true;
        if (dry_run_ || ParityFile::open(store_, target_, id).ok()) continue;
        PERDURE_TRY(copy_parity(store_, **file, target_, id));
      }
    }
    if (dry_run_ || !take_inventory(store_, series_, done_.write).recorded) return {};
    return store_.tier(target_).put(redundant_record_key(series_, done_.write), record_content());
  }

  const Store& store_;
  Role target_;
  const Series& series_;
  bool dry_run_;
  Salvaged done_;
};

/// What live processes are doing on this node's own tiers.
struct JobsHere {
  std::set<Attempt> writing;
  bool any = false;  ///< One may have yet to write.
};

Result<JobsHere> find_jobs_here(const Store& store, const Series& series) {
  JobsHere jobs;
  for (const Role role : store.roles()) {
    if (store.is_shared(role)) continue;
    Tier& tier = store.tier(role);
    PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier, series));
    jobs.writing.merge(running_writers(listing.holds, store.clock().wall()));
    if (role != Role::staging) continue;
    const auto is_owned = [&](const std::string& key) {
      return SlotFile::probe(tier.locate(key)).value_or({}).owned;
    };
    for (const TierEntry& entry : tier.list("").value_or({})) {
      jobs.any |= parse_transient(entry.name, spare_suffix) && is_owned(entry.name);
    }
    for (const auto& [write, listed] : listing.writes) {
      for (const std::uint32_t rank : list_shards(tier, series, write).value_or({})) {
        if (is_owned(shard_key({series, write, rank}, ShardFile::slot))) {
          jobs.writing.insert(write.attempt);
        }
      }
    }
  }
  jobs.any |= !jobs.writing.empty();
  return jobs;
}

/// Those of jobs that are over, and newer than the newest with a record on the lowest tier.
Result<std::set<WriteId>> writes_with_parity(const Store& store, const Series& series,
                                             const JobsHere& jobs) {
  PERDURE_ASSIGN(const SeriesListing lowest, list_writes(store.tier(store.lowest()), series));
  const std::optional<WriteId> complete = lowest.newest_committed();
  // Only its own node can tell that a hold's process has died, and that node may be lost. But a
  // job that has left parity here, and no process, is over.
  std::set<Attempt> running = jobs.writing;
  for (const HoldName& hold : lowest.holds) {
    if (!hold.sequence && is_in_force(hold, store.clock().wall()) &&
        is_running(hold.holder).value_or(jobs.any)) {
      running.insert(hold.attempt);
    }
  }
  std::set<WriteId> writes;
  for (const Role role : store.roles()) {
    PERDURE_ASSIGN(const SeriesListing listing, list_writes(store.tier(role), series));
    for (const auto& [write, listed] : listing.writes) {
      if (write <= complete || listed.marked || running.contains(write.attempt)) continue;
      PERDURE_ASSIGN(const auto names, list_parity(store.tier(role), series, write));
      if (!names.empty()) writes.insert(write);
    }
  }
  return writes;
}

/// Of the newest complete write, whoever completed it, and of older ones that never will be.
Status clear_left_parity(Tier& tier, const Series& series) {
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier, series));
  const std::optional<WriteId> complete = listing.newest_committed();
  for (const auto& [write, listed] : listing.writes) {
    if (write == complete || (write < complete && !listed.committed && !listed.marked)) {
      PERDURE_TRY(remove_parity(tier, series, write));
    }
  }
  return {};
}

}  // namespace

Result<std::vector<Salvaged>> salvage(const Store& store, const Series& series, bool dry_run) {
  std::vector<Salvaged> all;
  if (!store.is_shared(store.lowest())) return all;
  Tier& lowest = store.tier(store.lowest());
  PERDURE_ASSIGN(const JobsHere jobs, find_jobs_here(store, series));
  PERDURE_ASSIGN(const std::set<WriteId> writes, writes_with_parity(store, series, jobs));
  Status outcome;
  for (auto write = writes.rbegin(); write != writes.rend(); ++write) {
    Result<Salvaged> one = Salvage(store, series, *write, dry_run).run();
    PERDURE_ASSIGN(const SeriesListing now, list_writes(lowest, series));
    if (!one.ok()) {
      // A node that completes a later write clears away the parity that was in use.
      if (*write < now.newest_committed()) break;
      // An older one may still be saved.
      outcome.also(one.error().within("cannot complete " + describe(series, *write)));
      continue;
    }
    // Whatever is still of use is on the lowest tier now, but a restarted job may be adding to it.
    if (!dry_run && !jobs.any) {
      drop_staged_parity(store, series, [&](const WriteId& staged) { return staged == *write; });
    }
    if (all.emplace_back(*std::move(one)).missing.empty() && !now.may_pass_over(*write)) break;
  }
  if (!dry_run) outcome.also(clear_left_parity(lowest, series));
  PERDURE_TRY(outcome);
  return all;
}

}  // namespace perdure
