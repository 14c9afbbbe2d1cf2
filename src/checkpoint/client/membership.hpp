#pragma once

#include <memory>
#include <optional>
#include <string>

#include "checkpoint/client/group.hpp"
#include "checkpoint/client/topology.hpp"
#include "storage/format/names.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// What one rank knows about its attempt from the moment it opens. None of it changes.
struct Membership {
  Settings settings;
  std::shared_ptr<const Store> store;
  Attempt attempt;
  std::optional<std::uint32_t> owner;
  std::uint32_t rank = 0;
  std::uint32_t ranks = 1;
  Neighbours node;  ///< The ranks that have the same staging and scratch.
  Topology topology;
  NewestCommitted persisted;  ///< What rank 0 found on the persistent tier.

  std::vector<std::string> transforms;  ///< Of its modules.

  bool leads_node() const { return node.rank == 0; }
  /// How many complete versions a tier keeps; 0 for all.
  std::uint32_t versions_kept(Role role) const;
};

struct JoinRequest {
  const Result<LoadedSettings>& settings;
  std::optional<std::uint32_t> owner;
  std::string only_series;
  Environment environment;
};

/// Collective. Opens or creates the store, and agrees on the attempt.
Result<Membership> join_attempt(Group& group, const JoinRequest& request);

}  // namespace perdure
