#pragma once

#include <deque>
#include <functional>
#include <map>

#include "storage/remote/protocol.hpp"

namespace perdure::pool {

class Segment;

/// One name's objects in one pool: for each key, its pieces of the writes that may still count.
class Shelf {
 public:
  struct Entry {
    remote::Sighting sighting;
    std::shared_ptr<Segment> segment;  ///< Null for an empty piece.
    std::uint64_t lease = 0;           ///< Its writer's.
  };
  using Entries = std::vector<Entry>;  ///< Oldest first.

  /// `is_held` tells whether a lease still lasts.
  Status commit(remote::Commit commit, std::shared_ptr<Segment> segment, std::uint64_t lease,
                const std::function<bool(std::uint64_t)>& is_held);
  void settle(const std::string& key, const remote::Stamp& stamp);
  void withdraw(const std::string& key, const remote::Stamp& stamp);
  /// Withdraws a removal, but only once no write that began before it is likely to come.
  void forget(const std::string& key, const remote::Stamp& stamp);
  void pass_time(Duration passed);
  void forget_name() { keys_.erase(""); }
  /// With no conditions.
  void add(const std::string& key, Entry entry);
  void clear() { keys_.clear(); }

  const Entries& find(const std::string& key) const;
  /// As many of the keys after `after` as fit a message.
  remote::Listing list(const std::string& prefix, const std::string& after, bool is_deep) const;
  bool knows_name() const { return keys_.contains(""); }
  std::uint64_t count_objects() const;
  const std::map<std::string, Entries>& all() const { return keys_; }

 private:
  struct Forgotten {
    Duration due{};
    std::string key;
    remote::Stamp stamp;
  };

  std::map<std::string, Entries> keys_;
  std::deque<Forgotten> forgotten_;
  Duration age_{};
};

}  // namespace perdure::pool
