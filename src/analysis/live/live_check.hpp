#pragma once

// Compares a running job with its reference run. A thread of each rank examines that rank's shards
// as their fingerprints land, and a collective call puts the results together.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "analysis/compare/findings.hpp"
#include "checkpoint/client/session.hpp"

namespace perdure::analysis {

/// How the versions so far compare. Those after the first that differs aren't looked at.
struct Course {
  Verdict verdict = Verdict::undecided;  ///< As it is until a version has been compared.
  /// The last version up to which all agree.
  std::optional<std::uint64_t> agreed_through;
  /// The first that differs, or else the first that is undecided, with its series and region.
  std::optional<std::uint64_t> version;
  std::string series;
  std::string region;
  std::uint64_t compared = 0;
  std::uint64_t skipped = 0;  ///< The reference lacks them.
};

/// For the application's thread.
class LiveCheck {
 public:
  /// Finds the reference, if the settings name one. Call it before the session is opened with
  /// `options`, which then carry any error to all ranks.
  explicit LiveCheck(SessionOptions& options);
  ~LiveCheck();
  LiveCheck(LiveCheck&&) noexcept = default;
  LiveCheck& operator=(LiveCheck&&) = delete;

  /// Before the first checkpoint.
  void follow(Session& session);

  /// Collective. Waits until every checkpoint so far has been examined. A version that can't be
  /// read is an error once, and is undecided from then on. The result lasts until the next call.
  Result<const Course*> check(Session& session);
  /// Collective, before the session's close. Rank 0 warns of a departure that no check has told of.
  void finish(Session& session);

 private:
  class Examiner;

  std::shared_ptr<const Store> reference_;
  std::shared_ptr<Examiner> examiner_;
  Course course_;
};

}  // namespace perdure::analysis
