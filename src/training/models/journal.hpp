#pragma once

// A cache's roster, as numbered entries on the persistent tier. Whoever creates the next entry has
// decided on all before it, so there are no locks, and a reader looks for news by name.

#include <functional>
#include <memory>
#include <mutex>

#include "storage/tiers/tier.hpp"
#include "training/models/roster.hpp"

namespace perdure::models {

/// Each folder's first entry holds the whole roster, which bounds what an open reads.
inline constexpr std::uint64_t entries_per_folder = 128;

/// Where a cache keeps all but its models' versions.
std::string cache_folder(std::string_view cache);

using SharedRoster = std::shared_ptr<const Roster>;

/// Thread-safe. `tier` must outlive it.
class Journal {
 public:
  Journal(Tier& tier, std::string_view cache, Duration timeout);

  /// With all entries so far.
  Result<SharedRoster> read();
  /// The same, with as many as can be read now.
  SharedRoster last_known();
  /// Calls `decide` again whenever another process has been quicker. Returns the roster with it.
  Result<SharedRoster> change(const std::function<Result<Change>(const Roster&)>& decide);
  /// The same for one model. `edit` says whether it has changed anything.
  Result<SharedRoster> change(std::uint64_t number, const std::function<bool(Model&)>& edit);

 private:
  struct Entry {
    std::uint64_t nonce = 0;
    Change change;
  };

  std::string folder_of(std::uint64_t number) const;
  std::string key_of_entry(std::uint64_t number) const;
  Result<Entry> get(std::uint64_t number);
  Status open();
  Status catch_up();
  void apply(const Change& change);

  Tier& tier_;
  const std::string folder_;
  const Duration timeout_;
  std::mutex mutex_;
  std::shared_ptr<Roster> roster_;  ///< Null until the first read.
  std::uint64_t next_ = 0;
  std::uint64_t awaited_nonce_ = 0;  ///< Of the entry being written; cleared once that is read.
};

}  // namespace perdure::models
