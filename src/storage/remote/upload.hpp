#pragma once

#include "storage/remote/checked.hpp"
#include "storage/remote/survey.hpp"

namespace perdure::remote {

/// Writes an object's pieces to the pools of `sessions`, and commits them. Errors give the cause
/// alone.
class PieceUpload {
 public:
  /// `claim` is the token of a writer that has claimed the key on all of `sessions`.
  PieceUpload(std::shared_ptr<Client> client, std::string key, const Sessions& sessions,
              std::uint64_t claim = 0);

  Status append(ByteView bytes) { return writer_.append(bytes); }
  /// Appends `last` too, which can save a round trip. A `version` of 0 keeps that of the object
  /// which it replaces.
  Status commit(ByteView last, bool only_if_absent, std::uint64_t version = 0);

 private:
  const Parts& parts() const { return writer_.parts(); }
  Request request_for(std::size_t index, Commit commit) const;
  Sessions usable_sessions() const;
  Status commit_alone(ByteView last, bool only_if_absent, std::uint64_t version);
  Status commit_everywhere(const Commit& commit);
  Status commit_in_turn(Commit commit, const Survey& before);
  Status conclude(Sessions committed, const Stamp& stamp, Status outcome);

  const std::shared_ptr<Client> client_;
  const std::string key_;
  const std::uint64_t claim_;
  PieceWriter writer_;
};

}  // namespace perdure::remote
