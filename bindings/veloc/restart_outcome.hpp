#pragma once

#include <optional>

#include "checkpoint/client/session.hpp"

namespace perdure::drop_in {

/// Tells the session's trials how a restart went on all ranks, though each ends it on its own.
class RestartOutcome {
 public:
  explicit RestartOutcome(Session& session) : session_(session) {}

  void begin(const ShardId& shard);
  /// What is protected doesn't fit what is stored, which is no fault of the version's.
  void note_misfit();
  void note_failure() { has_failed_ = true; }
  void note_exit();

  // Each ends the restart, if one is open. Every rank calls one before its next collective call.

  /// When all ranks have made the same notes.
  void end_as_agreed();
  /// Without success, it rejects the version. It waits a while for the other ranks.
  void end(bool success);
  /// The application has gone on without ending it.
  void leave();

 private:
  void end_together(bool rejects);

  Session& session_;
  std::optional<ShardId> shard_;
  bool has_misfit_ = false;
  bool has_failed_ = false;
};

}  // namespace perdure::drop_in
