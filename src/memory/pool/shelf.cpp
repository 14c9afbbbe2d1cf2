#include "memory/pool/shelf.hpp"

#include <algorithm>

#include "storage/remote/survey.hpp"

namespace perdure::pool {
namespace {

using remote::Commit;
using remote::Stamp;

/// Empty objects take none of the pool's size, so this bounds the memory of their records.
constexpr std::size_t most_keys = 1U << 22U;
constexpr std::size_t most_writes_of_a_key = 1024;
constexpr std::size_t most_sighting_bytes = 80;
constexpr Duration removal_memory = std::chrono::minutes(1);

const Stamp& stamp_of(const Shelf::Entry& entry) { return entry.sighting.piece.stamp; }

bool has_object(const Shelf::Entries& entries) {
  return std::ranges::any_of(entries,
                             [](const auto& one) { return !one.sighting.piece.is_removal; });
}

/// The first key after all that are in `folder`, which ends in a slash.
std::string past_folder(std::string folder) {
  ++folder.back();
  return folder;
}

}  // namespace

const Shelf::Entries& Shelf::find(const std::string& key) const {
  static const Entries none;
  const auto found = keys_.find(key);
  return found == keys_.end() ? none : found->second;
}

void Shelf::add(const std::string& key, Entry entry) {
  Entries& entries = keys_[key];
  const Stamp stamp = stamp_of(entry);
  const bool is_settled = entry.sighting.is_settled;
  const auto overrules = [&](const Entry& other) {
    return stamp_of(other) == stamp || (stamp_of(other) > stamp && other.sighting.is_settled);
  };
  if (std::ranges::none_of(entries, overrules)) {
    entries.insert(std::ranges::upper_bound(entries, stamp, {}, stamp_of), std::move(entry));
  }
  if (is_settled) settle(key, stamp);
}

Status Shelf::commit(Commit commit, std::shared_ptr<Segment> segment, std::uint64_t lease,
                     const std::function<bool(std::uint64_t)>& is_held) {
  const Entries& entries = find(commit.key);
  const Stamp newest = entries.empty() ? Stamp{} : stamp_of(entries.back());
  const bool is_pending =
      commit.kind == Commit::Kind::pending || commit.kind == Commit::Kind::if_unchanged;
  if (commit.kind == Commit::Kind::if_unchanged) {
    const auto is_at_work = [&](const Entry& entry) {
      return !entry.sighting.is_settled && is_held(entry.lease);
    };
    if (newest != commit.newest || std::ranges::any_of(entries, is_at_work)) {
      return Error{ErrorKind::busy, "another process is writing it"};
    }
  }
  if (commit.kind == Commit::Kind::alone || commit.kind == Commit::Kind::alone_if_absent) {
    if (commit.key != remote::name_key && !knows_name()) return remote::unknown_name();
    if (commit.kind == Commit::Kind::alone_if_absent && has_object(entries)) {
      return Error{ErrorKind::exists, "it exists already"};
    }
    commit.piece.stamp.counter = std::max(commit.piece.stamp.counter, newest.counter + 1);
    if (commit.piece.version == 0 && !entries.empty())
      commit.piece.version = entries.back().sighting.piece.version;
  }
  if (entries.empty() ? keys_.size() >= most_keys
                      : is_pending && entries.size() >= most_writes_of_a_key) {
    return Error{ErrorKind::no_space, "this name has too many objects"};
  }
  add(commit.key, {{commit.piece, !is_pending}, std::move(segment), lease});
  return {};
}

void Shelf::settle(const std::string& key, const Stamp& stamp) {
  const auto found = keys_.find(key);
  if (found == keys_.end()) return;
  Entries& entries = found->second;
  const auto entry = std::ranges::find(entries, stamp, stamp_of);
  if (entry == entries.end()) return;
  entry->sighting.is_settled = true;
  entries.erase(entries.begin(), entry);
}

void Shelf::withdraw(const std::string& key, const Stamp& stamp) {
  const auto found = keys_.find(key);
  if (found == keys_.end()) return;
  std::erase_if(found->second, [&](const Entry& entry) { return stamp_of(entry) == stamp; });
  if (found->second.empty()) keys_.erase(found);
}

void Shelf::forget(const std::string& key, const Stamp& stamp) {
  if (forgotten_.size() < most_keys) forgotten_.push_back({age_ + removal_memory, key, stamp});
}

void Shelf::pass_time(Duration passed) {
  for (age_ += passed; !forgotten_.empty() && forgotten_.front().due <= age_;
       forgotten_.pop_front()) {
    withdraw(forgotten_.front().key, forgotten_.front().stamp);
  }
}

remote::Listing Shelf::list(const std::string& prefix, const std::string& after,
                            bool is_deep) const {
  remote::Listing listing{knows_name()};
  auto next = after.ends_with('/') ? keys_.lower_bound(past_folder(after))
                                   : keys_.upper_bound(std::max(prefix, after));
  for (std::size_t bytes = 0; next != keys_.end() && next->first.starts_with(prefix);) {
    if (bytes > remote::most_field_bytes / 2) {
      listing.has_more = true;
      break;
    }
    const auto& [key, entries] = *next++;
    const std::size_t slash = is_deep ? std::string::npos : key.find('/', prefix.size());
    if (slash == std::string::npos) {
      listing.items.push_back({key});
      for (const Entry& entry : entries) listing.items.back().sightings.push_back(entry.sighting);
    } else if (has_object(entries)) {
      listing.items.push_back({key.substr(0, slash + 1)});
      next = keys_.lower_bound(past_folder(listing.items.back().key));
    } else {
      continue;
    }
    bytes += key.size() + entries.size() * most_sighting_bytes;
  }
  return listing;
}

std::uint64_t Shelf::count_objects() const {
  return static_cast<std::uint64_t>(std::ranges::count_if(keys_, [](const auto& one) {
    return one.first != remote::name_key && has_object(one.second);
  }));
}

}  // namespace perdure::pool
