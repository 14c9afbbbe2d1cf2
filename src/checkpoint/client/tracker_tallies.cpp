// The part of Tracker that exchanges tallies with the other ranks, and acts on their news.

#include <algorithm>

#include "checkpoint/client/tracker.hpp"
#include "checkpoint/staging/spilled.hpp"

namespace perdure {
namespace {

/// How far a rank may run ahead of the slowest before it waits.
constexpr std::size_t most_rounds_out = 256;
/// A series' newest version is flushed at this age in writes, whatever `persistent_interval` says,
/// so that tallies still cover it when it lands.
constexpr std::uint64_t oldest_unflushed = Ledger::window / 3;

}  // namespace

Status Tracker::announce(Group& group, const Status& outcome, Duration blocked,
                         WhenDecided when_decided) {
  {
    const std::lock_guard lock(mutex_);
    ledger_.announce();
    const WriteEntry& entry = *ledger_.find(ledger_.announced() - 1);
    undecided_[entry.shard.write.sequence] = {std::move(when_decided), outcome};
    // A checkpoint that failed may have spilled first.
    if (!entry.taken && !spill_tiers(store_).empty()) {
      housekeeper_.post([this, shard = entry.shard]() -> Status {
        remove_spilled(store_, shard);
        return {};
      });
    }
    if (!entry.taken && outcome.is(ErrorKind::no_space) && !store_.flush_targets().empty()) {
      housekeeper_.make_room(store_.flush_targets().front(), entry.shard.series);
    }
    if (entry.taken) cost_.blocked = blocked;
    last_checkpoint_ = store_.clock().now();
    if (!outcome.ok() && !entry.taken) {
      Event event = event_about("error", entry.shard.series, entry.shard.write);
      event.message = outcome.error().message;
      housekeeper_.log(std::move(event));
    }
    if (member_.settings.persistent_interval > Duration::zero() && store_.has(Role::persistent)) {
      for (WriteEntry* old : ledger_.latest()) {
        const std::uint64_t age = ledger_.announced() - old->shard.write.sequence;
        if (!old->wanted && old->complete == true && age > oldest_unflushed) flush_late(*old);
      }
    }
  }
  PERDURE_TRY(start_round(group, /*of_checkpoint=*/true, /*in_collective_call=*/false));
  return collect(most_rounds_out);
}

Status Tracker::start_round(Group& group, bool of_checkpoint, bool in_collective_call,
                            std::optional<StopVote> vote) {
  // A vote must be cast in the round of parity that it is about.
  if (safety_ && safety_->has_rounds()) PERDURE_TRY(collect(0));
  Tally mine;
  {
    const std::lock_guard lock(mutex_);
    mine = ledger_.tally(of_checkpoint);
    mine.fields[Tally::in_collective_call] = in_collective_call;
    mine.fields[Tally::parity_due] =
        safety_ && safety_->is_round_over(store_.clock().now(), of_checkpoint);
    mine.fields[Tally::due] =
        store_.clock().now() - last_checkpoint_ >= checkpoint_interval(member_.settings, cost_);
    mine.fields[Tally::not_asked] = !liaison_ || !liaison_->wants_checkpoint();
    mine.fields[Tally::go_on] = !vote || !vote->stop;
    mine.fields[Tally::size] = vote.value_or(StopVote{}).least_bytes;
    mine.fields[Tally::size_complement] = ~vote.value_or(StopVote{}).most_bytes;
  }
  PERDURE_ASSIGN(auto reduction, group.start_reduce(mine.fields, Reduce::bitwise_and));
  rounds_.push_back({std::move(reduction), mine.writes, of_checkpoint, vote.has_value()});
  return {};
}

Status Tracker::collect(std::size_t still_out) {
  while (!rounds_.empty()) {
    PERDURE_ASSIGN(const bool finished,
                   rounds_.front().reduction->poll(rounds_.size() > still_out));
    if (!finished) break;
    const Round round = std::move(rounds_.front());
    rounds_.pop_front();
    last_tally_.writes = round.writes;
    last_tally_.fields.assign(round.reduction->values().begin(), round.reduction->values().end());
    const std::vector<std::uint64_t>& all = last_tally_.fields;
    if (round.of_stop) {
      last_vote_ = {all[Tally::go_on] == 0, all[Tally::size], ~all[Tally::size_complement]};
    } else {
      is_due_ = all[Tally::due] != 0 || all[Tally::not_asked] == 0;
    }
    const std::lock_guard lock(mutex_);
    learn(last_tally_, round.of_checkpoint);
    if (last_tally_.fields[Tally::parity_due] != 0) safety_->begin_round(store_.clock().now());
    // A flush may have ended since that tally was made.
    if (member_.ranks == 1) learn(ledger_.tally(/*of_checkpoint=*/false), /*of_checkpoint=*/false);
  }
  return {};
}

bool Tracker::awaits_others() { return !rounds_.empty(); }

bool Tracker::awaits_decision() {
  const std::lock_guard lock(mutex_);
  return std::any_of(undecided_.begin(), undecided_.end(),
                     [](const auto& entry) { return entry.second.when_decided != nullptr; });
}

Status Tracker::collect_last(bool of_stop) {
  const auto last = std::find_if(rounds_.rbegin(), rounds_.rend(),
                                 [&](const Round& round) { return round.of_stop == of_stop; });
  return collect(static_cast<std::size_t>(last - rounds_.rbegin()));
}

Result<bool> Tracker::due(Group& group) {
  PERDURE_TRY(collect_last(/*of_stop=*/false));
  const bool agreed = is_due_;
  PERDURE_TRY(start_round(group, /*of_checkpoint=*/false, /*in_collective_call=*/false));
  return agreed;
}

Result<Tracker::StopVote> Tracker::vote_on_stop(Group& group, StopVote mine) {
  PERDURE_TRY(collect_last(/*of_stop=*/true));
  const StopVote agreed = last_vote_;
  if (agreed.stop) return agreed;
  PERDURE_TRY(start_round(group, /*of_checkpoint=*/false, /*in_collective_call=*/false, mine));
  return agreed;
}

Status Tracker::synchronize(Group& group) {
  // More than one round only answers ranks that took more checkpoints, which would otherwise hang.
  do {
    PERDURE_TRY(start_round(group, /*of_checkpoint=*/false, /*in_collective_call=*/true));
    PERDURE_TRY(collect(0));
  } while (last_tally_.fields[Tally::in_collective_call] == 0);
  return {};
}

void Tracker::learn(const Tally& all, bool of_checkpoint) {
  const News news = ledger_.apply(all, of_checkpoint);
  if (news.decided) on_decision(*news.decided);
  for (const auto& [entry, role] : news.completed) {
    const ShardId& shard = entry->shard;
    if (entry->discarded && role != Role::persistent) continue;
    if (liaison_) liaison_->note_complete(shard, role);
    Event event = event_about("complete", shard.series, shard.write);
    event.level = name_of(store_.level(role));
    housekeeper_.log(std::move(event));
    housekeeper_.completed(role, shard.series, shard.write, entry->bytes);
    for (const Role faster : store_.flush_targets()) {
      if (faster < role && !entry->complete_on.contains(faster) &&
          store_.level(faster) <= store_.level(role)) {
        housekeeper_.bypassed(faster, shard.series, shard.write);
      }
    }
  }
  if (safety_) follow_parity(news);
  for (const ShardId& shard : news.overdue) housekeeper_.look_for(shard.series, shard.write);
  for (const WriteEntry* entry : news.abandoned) housekeeper_.abandon(entry->shard);
  for (const WriteEntry* entry : news.given_up) housekeeper_.abandon_prints(entry->shard);
  for (WriteEntry* entry : news.wanted_by_others) {
    if (!store_.flush_targets().empty()) flush_late(*entry);
  }
}

void Tracker::on_decision(const News::Decision& decision) {
  const ShardId& shard = decision.write->shard;
  const bool complete = decision.write->complete == true;
  Undecided left = std::move(undecided_.extract(shard.write.sequence).mapped());
  pool_.decide(shard, complete);
  if (complete && !safety_) pool_.supersede_kept(shard);
  free_spilled();
  if (complete) {
    any_complete_ = true;
    failed_here_.erase(shard.series);
    housekeeper_.end_reading_before(shard.write.sequence);
  } else if (decision.out_of_step) {
    add_failure(make_error(ErrorKind::mismatch,
                           "{} was not published: all ranks must take the same checkpoints, with "
                           "the same names and versions, in the same order",
                           describe(shard.series, shard.write)));
  } else if (decision.someone_took_it && !left.outcome.ok()) {
    failed_here_.insert_or_assign(shard.series, left.outcome.error());
  }
  if (left.when_decided) {
    ++decisions_queued_;
    housekeeper_.post([call = std::move(left.when_decided), complete] { return call(complete); });
    housekeeper_.post([this]() -> Status {
      --decisions_queued_;
      return {};
    });
  }
}

void Tracker::give_up_decisions() {
  const std::lock_guard lock(mutex_);
  for (auto& [sequence, left] : undecided_) {
    if (!left.when_decided) continue;
    housekeeper_.post([call = std::exchange(left.when_decided, {})] { return call(false); });
  }
}

}  // namespace perdure
