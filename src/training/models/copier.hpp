#pragma once

#include <map>
#include <mutex>
#include <set>

#include "training/models/journal.hpp"
#include "training/models/shelf.hpp"

namespace perdure::models {

/// Keeps the models of a node that aren't durable on enough other failure domains. Models come and
/// go one by one, so these are whole copies and never parity.
class Copier {
 public:
  Copier(const Site& site, Journal& journal, Shelf& shelf, NodeId self)
      : site_(site), journal_(journal), shelf_(shelf), self_(self) {}

  /// One thread at a time. `progress` is called for each chunk that is sent, and may end the round.
  void do_round(const std::function<Status()>& progress);

  // Any thread may call these.

  /// Whether this node answers for the model: every holder before it was found dead.
  bool leads(const Model& model) const;
  /// Why one of those models lacks a copy that a running node should have taken.
  Status failure_among(std::span<const std::uint64_t> numbers) const;

 private:
  /// Null unless it answers.
  const Peer* live_peer(NodeId node);
  Status copy(const Model& model, const std::function<Status()>& progress);

  const Site& site_;
  Journal& journal_;
  Shelf& shelf_;
  const NodeId self_;
  std::vector<Peer> peers_;
  std::map<NodeId, bool> answers_;               ///< In this round.
  std::map<std::string, Instant> silent_until_;  ///< By address, which a new keeper changes.
  /// Models that a node had no room for, since all of its own come before them.
  std::set<std::pair<std::uint64_t, NodeId>> declined_;

  mutable std::mutex mutex_;
  std::set<NodeId> dead_;
  std::map<std::uint64_t, Error> failures_;
};

}  // namespace perdure::models
