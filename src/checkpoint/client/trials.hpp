#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint/client/membership.hpp"
#include "storage/store/standing.hpp"

namespace perdure {

/// Keeps count of the restores that fail, and of rejections, for the write that a search last came
/// to. Rank 0 keeps the notes on shared tiers, and one rank of each node those on its own. What no
/// tier takes still holds for this job.
class Trials {
 public:
  using Notes = std::map<Role, std::vector<StandingNote>>;

  /// Hears, perhaps more than once, of each write that is found or declared to be passed over.
  using OnPassedOver = std::function<void(const Series&, const WriteId&)>;

  Trials(const Membership& member, OnPassedOver on_passed_over);
  /// A restore that hasn't ended has failed.
  ~Trials();
  Trials(const Trials&) = delete;
  Trials& operator=(const Trials&) = delete;

  /// Collective. Turns to a write, of which this rank has listed those notes. Returns why it is to
  /// be passed over, or "".
  Result<std::string> take_up(Group& group, const Series& series, const WriteId& write,
                              Notes listed);
  /// Turns away from it.
  void drop();
  bool is_about(const Series& series, const WriteId& write) const;

  // These are local, and do nothing without a write. All ranks make the same calls.

  /// From here until one of the next three, the death of the job counts as a failure.
  void begin();
  /// The restore says nothing about the write.
  void withdraw();
  void fail();
  /// Resets the count.
  void succeed();

  /// `alone` says that the other ranks may not know, so this one writes on every tier that it sees.
  /// If this fails, only this job passes the write over. Requires has_write().
  Status reject(const std::string& reason, bool alone);
  bool has_write() const { return subject_.has_value(); }

 private:
  class Lease;
  struct Subject {
    Series series;
    WriteId write;
    Standing standing;
    Notes listed;
  };
  struct Remembered {
    Standing standing;
    std::string reason;
  };

  std::vector<Role> kept_roles() const;
  Result<std::string> share_reason(Group& group, const Subject& subject) const;
  void remember(Standing standing, std::string reason = {});

  const Membership& member_;
  OnPassedOver on_passed_over_;
  std::optional<Subject> subject_;
  std::map<std::pair<Series, WriteId>, Remembered> remembered_;
  std::unique_ptr<Lease> lease_;  ///< Of the restore in progress.
};

}  // namespace perdure
