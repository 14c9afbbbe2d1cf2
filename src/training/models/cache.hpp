#pragma once

// One process's side of a model cache.

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "checkpoint/client/session.hpp"
#include "training/models/fetch.hpp"
#include "training/models/journal.hpp"
#include "training/models/launch.hpp"
#include "training/models/link.hpp"

namespace perdure::models {

inline constexpr std::string_view default_cache = "models";

struct Listed {
  Model model;
  bool is_best = false;  ///< Among the contest's best so far.
};

/// "cached", "evicted", "discarded" or, once it is flushed, the level of its `store`.
std::string_view state_of(const Model& model, Level store);

struct Query {
  std::optional<Ranking> ranking;  ///< Unset: the cache's own, or else in the order of putting.
  std::optional<std::string> parent;
  bool all = false;  ///< Also those that are evicted or discarded.
};

struct Node {
  Peer peer;
  Result<NodeStatus> status = NodeStatus{};
};

/// One thread uses it at a time. Any number of processes, on any nodes, may use one cache.
class Cache {
 public:
  /// With `joins`, it makes the store and has this node serve the cache, as a put would.
  static Result<std::unique_ptr<Cache>> open(const SettingsSources& sources, std::string name,
                                             bool joins);
  /// The same, for a keeper that `launch` starts.
  static Result<std::unique_ptr<Cache>> open(Site site, Launch launch, bool joins);

  const Site& site() const { return site_; }

  /// Takes the name, parent, metrics and `kept` of `model`. The regions are free again on return.
  Result<Model> put(Model model, std::span<const RegionData> regions);
  Result<Fetched> get(std::string_view name);
  /// `not_found` says whether it was evicted, discarded or never put.
  Result<Model> find(std::string_view name);
  Result<std::vector<Listed>> list(const Query& query);
  Status set_metrics(std::string_view name, const Metrics& metrics);
  Status keep(std::string_view name);
  /// Succeeds for one that is gone already.
  Status discard(std::string_view name);

  /// Waits until the kept and the best models are durable, and the others have their copies.
  Status wait();
  /// The same for those that this object has put, scored or kept.
  Status wait_for_own();

  /// Has this node serve the cache.
  Status join() { return status_of(own_keeper()); }
  Result<std::vector<Node>> nodes();
  /// Ends the keepers of all nodes, once they have flushed what is due.
  Status stop();

 private:
  Cache(Site site, Launch launch);

  Status survey();
  Result<SharedRoster> roster();
  Result<Keeper> own_keeper();
  /// Whether this node holds the model, and has a keeper by now.
  bool revive_for(const Model& model);
  /// The first holder that answers, which is thereby told of the journal's news.
  Result<Peer> reach(const Model& model);
  Result<Model> edit(std::string_view name, const std::function<void(Model&)>& change);
  Status settle(bool everything);
  Status ask_to_settle(const Roster& roster, bool everything);

  const Site site_;
  const Launch launch_;
  Journal journal_;
  Change unwritten_;  ///< What a survey found in a store that can't be written.
  Descriptor presence_;
  std::set<std::uint64_t> own_;
};

}  // namespace perdure::models
