#include "checkpoint/client/ledger.hpp"

#include "kernels/hash.hpp"

namespace perdure {

WriteEntry& Ledger::add(ShardId shard, Instant now) {
  const std::uint64_t sequence = shard.write.sequence = next_sequence_++;
  return entries_[sequence] = {std::move(shard), now};
}

WriteEntry* Ledger::find(std::uint64_t sequence) {
  const auto found = entries_.find(sequence);
  return found == entries_.end() ? nullptr : &found->second;
}

std::size_t Ledger::tasks() const {
  std::size_t count = 0;
  for (const auto& [sequence, entry] : entries_) count += static_cast<std::size_t>(entry.tasks);
  return count;
}

void Ledger::discard(const Series& series) {
  for (auto& [sequence, entry] : entries_) entry.discarded |= entry.shard.series == series;
}

std::vector<WriteEntry*> Ledger::latest() {
  std::vector<WriteEntry*> found;
  for (auto& [sequence, entry] : entries_) {
    if (!entry.taken || entry.complete == false) continue;
    const auto newest = newest_complete_.find(entry.shard.series);
    if (newest == newest_complete_.end() || sequence >= newest->second) found.push_back(&entry);
  }
  return found;
}

Tally Ledger::tally(bool of_checkpoint) const {
  Tally mine{.writes = announced_};
  std::uint64_t signature = announced_;
  for (auto at = entries_.lower_bound(announced_ - std::min(announced_, window));
       at != entries_.end() && at->first < announced_; ++at) {
    const WriteEntry& entry = at->second;
    const std::uint64_t age = announced_ - 1 - at->first;
    const auto set = [&](Tally::Field field, bool value) {
      mine.fields[field] |= std::uint64_t{value} << age;
    };
    set(Tally::taken, entry.taken);
    set(Tally::not_taken, !entry.taken);
    set(Tally::on_scratch, entry.has_reached(Role::scratch));
    set(Tally::on_persistent, entry.has_reached(Role::persistent));
    set(Tally::idle, entry.tasks == 0);
    set(Tally::wanted, entry.wanted || !entry.taken);
    set(Tally::skipped, !entry.wanted);
    if (of_checkpoint && age == 0) {
      signature = hash_bytes(bytes_of(write_folder(entry.shard.series, entry.shard.write))).low;
    }
  }
  mine.fields[Tally::signature] = signature;
  mine.fields[Tally::signature_complement] = ~signature;
  return mine;
}

News Ledger::apply(const Tally& all, bool of_checkpoint) {
  News news;
  forget_old(all.writes, news);
  if (WriteEntry* entry = of_checkpoint ? find(all.writes - 1) : nullptr) {
    entry->complete = all.is_in_step() && (all.fields[Tally::taken] & 1) != 0;
    if (*entry->complete) newest_complete_[entry->shard.series] = all.writes - 1;
    const bool someone_took_it = (all.fields[Tally::not_taken] & 1) == 0;
    news.decided = {entry, !all.is_in_step() && someone_took_it, someone_took_it};
  }
  if (!all.is_in_step()) return news;  // The masks may be of different writes.

  for (auto at = entries_.lower_bound(all.writes - std::min(all.writes, window));
       at != entries_.end() && at->first < all.writes; ++at) {
    WriteEntry& entry = at->second;
    const auto is = [&](Tally::Field field) {
      return (all.fields[field] >> (all.writes - 1 - at->first) & 1) != 0;
    };
    if (entry.complete == false) {
      entry.settled = is(Tally::idle);
      if (entry.settled && !std::exchange(entry.abandoned, true)) news.abandoned.push_back(&entry);
    }
    if (entry.complete != true) continue;
    entry.settled = is(Tally::idle) && (is(Tally::wanted) || is(Tally::skipped));
    if (!entry.wanted && !is(Tally::skipped)) news.wanted_by_others.push_back(&entry);
    for (const Role role : all_roles) {
      const bool reached = role == Role::staging ||
                           is(role == Role::scratch ? Tally::on_scratch : Tally::on_persistent);
      if (reached && !std::exchange(entry.complete_on[static_cast<std::size_t>(role)], true)) {
        news.completed.push_back({&entry, role});
      }
    }
  }
  return news;
}

/// Drops what no tally will mention again, unless a wait may still have to flush it.
void Ledger::forget_old(std::uint64_t writes, News& news) {
  for (auto at = entries_.begin(); at != entries_.end() && at->first + window < writes;) {
    WriteEntry& entry = at->second;
    const auto newest = newest_complete_.find(entry.shard.series);
    const bool is_unsafe_newest = newest != newest_complete_.end() && newest->second == at->first &&
                                  !entry.has_reached(lowest_);
    if (!std::exchange(entry.out_of_window, true) && entry.complete == true && entry.wanted &&
        !entry.complete_on[static_cast<std::size_t>(Role::persistent)]) {
      news.overdue.push_back(entry.shard);
    }
    entry.settled = entry.tasks == 0;
    at = entry.tasks > 0 || is_unsafe_newest ? std::next(at) : entries_.erase(at);
  }
}

}  // namespace perdure
