#include "checkpoint/client/ledger.hpp"

#include <algorithm>

#include "kernels/hash.hpp"

namespace perdure {
namespace {

/// Flushes to a tier run in order, so older ones matter only if all of these fail.
constexpr std::size_t most_bases_in_flight = 3;

}  // namespace

Ledger::Ledger(std::set<Role> goals, std::size_t named_tiers)
    : goals_(std::move(goals)),
      field_of_{{Role::scratch, Tally::on_scratch}, {Role::persistent, Tally::on_persistent}} {
  for (std::size_t index = 0; index < named_tiers; ++index) {
    field_of_[named_role(index)] = Tally::on_first_named + index;
  }
}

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

std::vector<const WriteEntry*> Ledger::on_the_way_to(Role role) const {
  std::vector<const WriteEntry*> found;
  for (const auto& [sequence, entry] : entries_) {
    if (entry.tasks > 0 && !entry.has_reached(role)) found.push_back(&entry);
  }
  return found;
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

bool Ledger::may_get_parity(std::uint64_t sequence) const {
  const auto found = entries_.find(sequence);
  if (found == entries_.end()) return sequence >= announced_;
  const WriteEntry& entry = found->second;
  if (!entry.complete) return true;
  return expects_parity_ && *entry.complete && !entry.redundant && !entry.discarded &&
         newest_complete_.at(entry.shard.series) == sequence;
}

void Ledger::reach(WriteEntry& entry, Role role) {
  entry.reached.insert(role);
  if (role == Role::staging || entry.complete == false) return;
  WriteId& last = last_reached_[entry.shard.series][role];
  last = std::max(last, entry.shard.write);
}

std::vector<WriteId> Ledger::offer_bases(const ShardId& shard) {
  std::set<WriteId> offered;
  for (auto at = entries_.lower_bound(shard.write.sequence);
       at != entries_.begin() && offered.size() < most_bases_in_flight;) {
    const WriteEntry& entry = (--at)->second;
    if (entry.shard.series == shard.series && entry.tasks > 0) offered.insert(entry.shard.write);
  }
  for (const auto& [role, write] : last_reached_[shard.series]) offered.insert(write);

  std::vector<WriteId> bases;
  for (auto write = offered.rbegin(); write != offered.rend(); ++write) {
    WriteEntry* entry = find(write->sequence);
    if (*write >= shard.write || (entry != nullptr && entry->complete == false)) continue;
    if (entry != nullptr) entry->builders.insert(shard.write.sequence);
    bases.push_back(*write);
  }
  return bases;
}

Tally Ledger::tally(bool of_checkpoint) const {
  Tally mine{.writes = announced_};
  mine.fields.resize(Tally::on_first_named + field_of_.size() - 2);
  std::uint64_t signature = announced_;
  for (auto at = entries_.lower_bound(announced_ - std::min(announced_, window));
       at != entries_.end() && at->first < announced_; ++at) {
    const WriteEntry& entry = at->second;
    const std::uint64_t age = announced_ - 1 - at->first;
    const auto set = [&](std::size_t field, bool value) {
      mine.fields[field] |= std::uint64_t{value} << age;
    };
    set(Tally::taken, entry.taken);
    set(Tally::not_taken, !entry.taken);
    for (const auto& [role, field] : field_of_) set(field, entry.has_reached(role));
    set(Tally::idle, entry.is_idle());
    set(Tally::has_parity, entry.has_parity);
    set(Tally::wanted, entry.wanted || !entry.taken);
    set(Tally::skipped, !entry.wanted);
    if (of_checkpoint && age == 0) {
      signature = hash_bytes(bytes_of(write_folder(entry.shard.series, entry.shard.write))).low;
    }
  }
  mine.fields[Tally::old_have_parity] =
      expects_parity_ && std::ranges::all_of(entries_, [&](const auto& one) {
        return one.first + window >= announced_ || one.second.has_parity ||
               !may_get_parity(one.first);
      });
  mine.fields[Tally::signature] = signature;
  mine.fields[Tally::signature_complement] = ~signature;
  return mine;
}

News Ledger::apply(const Tally& all, bool of_checkpoint) {
  News news;
  forget_old(all.writes, news);
  if (WriteEntry* entry = of_checkpoint ? find(all.writes - 1) : nullptr) {
    entry->complete = all.is_in_step() && (all.fields[Tally::taken] & 1) != 0;
    if (!*entry->complete) {
      std::erase_if(last_reached_[entry->shard.series],
                    [&](const auto& last) { return last.second == entry->shard.write; });
    }
    if (*entry->complete) newest_complete_[entry->shard.series] = all.writes - 1;
    const bool someone_took_it = (all.fields[Tally::not_taken] & 1) == 0;
    news.decided = {entry, !all.is_in_step() && someone_took_it, someone_took_it};
  }
  if (!all.is_in_step()) return news;  // The masks may be of different writes.

  for (auto at = entries_.lower_bound(all.writes - std::min(all.writes, window));
       at != entries_.end() && at->first < all.writes; ++at) {
    WriteEntry& entry = at->second;
    const auto is = [&](std::size_t field) {
      return (all.fields[field] >> (all.writes - 1 - at->first) & 1) != 0;
    };
    if (entry.complete == false) entry.settled = is(Tally::idle);
    if (entry.complete != true) continue;
    entry.settled = is(Tally::idle) && (is(Tally::wanted) || is(Tally::skipped));
    if (!entry.wanted && !is(Tally::skipped)) news.wanted_by_others.push_back(&entry);
    const auto complete_on = [&](Role role) {
      if (entry.complete_on.insert(role).second) news.completed.push_back({&entry, role});
    };
    complete_on(Role::staging);
    for (const auto& [role, field] : field_of_) {
      if (is(field)) complete_on(role);
    }
    if (is(Tally::has_parity) && !std::exchange(entry.redundant, true))
      news.redundant.push_back(&entry);
  }
  find_old_redundant(all, news);
  find_abandoned(news);
  return news;
}

/// A wait gives parity to each series' newest version, however long ago that was written.
void Ledger::find_old_redundant(const Tally& all, News& news) {
  if (all.fields[Tally::old_have_parity] == 0) return;
  for (auto at = entries_.begin(); at != entries_.end() && at->first + window < all.writes; ++at) {
    if (at->second.complete != true || !may_get_parity(at->first)) continue;
    at->second.redundant = true;
    news.redundant.push_back(&at->second);
  }
}

/// One that a complete write has built on is left to a prune, which knows what is still needed.
void Ledger::find_abandoned(News& news) {
  const auto is_abandoned = [&](std::uint64_t sequence) {
    const WriteEntry* builder = find(sequence);
    return builder != nullptr && builder->abandoned;
  };
  for (auto at = entries_.rbegin(); at != entries_.rend(); ++at) {
    WriteEntry& entry = at->second;
    if (entry.complete != false || !entry.settled || entry.out_of_window) continue;
    if (!std::exchange(entry.given_up, true)) news.given_up.push_back(&entry);
    if (std::ranges::all_of(entry.builders, is_abandoned) &&
        !std::exchange(entry.abandoned, true)) {
      news.abandoned.push_back(&entry);
    }
  }
}

/// Drops what no tally will mention again, unless a wait may still have to flush it.
void Ledger::forget_old(std::uint64_t writes, News& news) {
  for (auto at = entries_.begin(); at != entries_.end() && at->first + window < writes;) {
    WriteEntry& entry = at->second;
    const auto newest = newest_complete_.find(entry.shard.series);
    const bool is_unsafe_newest =
        newest != newest_complete_.end() && newest->second == at->first &&
        (!std::ranges::includes(entry.reached, goals_) || may_get_parity(at->first));
    if (!std::exchange(entry.out_of_window, true) && entry.complete == true && entry.wanted &&
        !entry.complete_on.contains(Role::persistent)) {
      news.overdue.push_back(entry.shard);
    }
    entry.settled = entry.is_idle();
    at = !entry.is_idle() || is_unsafe_newest ? std::next(at) : entries_.erase(at);
  }
}

}  // namespace perdure
