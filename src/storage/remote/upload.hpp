#pragma once

#include "storage/remote/objects.hpp"
#include "storage/remote/survey.hpp"

namespace perdure::remote {

/// Writes an object's pieces to the pools of `sessions`, and commits them. Errors give the cause
/// alone.
class PieceUpload {
 public:
  /// `claim` is the token of a writer that has claimed the key on all of `sessions`.
  PieceUpload(std::shared_ptr<Client> client, std::string key, const Sessions& sessions,
              std::uint64_t claim = 0);

  /// With `is_last`, nothing more may be appended.
  Status append(ByteView bytes, bool is_last);
  Status commit(bool only_if_absent, const Label& label);

 private:
  Status send(ByteView bytes);
  Request request_for(std::size_t index, Commit commit) const;
  Sessions usable_sessions() const;
  Status commit_alone(Commit commit, bool only_if_absent);
  Status commit_everywhere(const Commit& commit);
  Status commit_in_turn(Commit commit, const Survey& before);
  Status conclude(Sessions committed, const Stamp& stamp, Status outcome);

  const std::shared_ptr<Client> client_;
  const std::string key_;
  const std::uint64_t claim_;
  const Striping striping_;
  Parts parts_;
  Bytes held_;  ///< Too little to be worth a round trip yet.
  std::uint64_t sent_ = 0;
};

}  // namespace perdure::remote
