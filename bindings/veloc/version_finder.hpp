#pragma once

#include <memory>
#include <string>

#include "checkpoint/client/session.hpp"
#include "veloc/inherited_files.hpp"

namespace perdure::drop_in {

/// The arguments of Restart_test, Restart and Restart_begin.
struct RestartRequest {
  std::string name;
  int version = 0;
  int target_rank = -1;

  bool operator==(const RestartRequest&) const = default;
};

/// Finds versions for restarts, in the store and then among VeloC's own files. It keeps the one
/// that it last offered, which has been checked, so that restarting from it doesn't check it again.
class VersionFinder {
 public:
  /// What Restart_test returns when there is no version.
  static constexpr int no_version = -2;

  explicit VersionFinder(Session& session) : session_(session), inherited_(session.settings()) {}

  /// The highest version at or below `request.version`, where 0 means no limit. Collective, unless
  /// the request has a target rank.
  Result<int> offer(const RestartRequest& request);
  /// Collective. Exactly that version. Ranks may ask for different ones if any has a target rank.
  Result<std::unique_ptr<RestartSource>> open(const RestartRequest& request);
  /// Call it before the store changes.
  void forget_offer() { offered_.reset(); }

 private:
  /// Collective. Fails everywhere unless all ranks have valid requests for one version. Returns
  /// whether that is, on all of them, the version on offer.
  Result<bool> agree_on(const RestartRequest& request);
  Result<std::unique_ptr<RestartSource>> take_or_find(const RestartRequest& request,
                                                      bool is_on_offer);
  Result<std::unique_ptr<RestartSource>> find(const RestartRequest& request,
                                              VersionQuery::Pick pick);
  Result<std::unique_ptr<ShardReader>> find_in_store(const RestartRequest& request,
                                                     VersionQuery::Pick pick);
  Result<std::unique_ptr<ShardReader>> find_imported(VersionQuery query);

  Session& session_;
  InheritedFiles inherited_;
  RestartRequest offered_as_;
  std::unique_ptr<RestartSource> offered_;
};

}  // namespace perdure::drop_in
