#pragma once

#include <string>
#include <vector>

#include "base/settings.hpp"
#include "checkpoint/client/group.hpp"

namespace perdure {

/// Which ranks share a node's tiers, which fail together, and what rank 0's settings make of that.
struct Topology {
  std::vector<std::uint32_t> node_ranks;  ///< Those of this rank's node.
  std::uint32_t nodes = 1;
  bool is_one_host = true;  ///< All ranks reach each other over loopback.
  Scheme scheme;
  bool is_automatic = true;  ///< Nobody asked for that scheme.
  Duration ec_interval{0};

  // On rank 0, for each rank.
  std::vector<std::uint32_t> node_of;    ///< The rank that leads its node.
  std::vector<std::uint32_t> domain_of;  ///< Numbered as they first appear.
};

/// Collective. Ranks on one host with the same `node_key` are a node. Rank 0 warns if the job can't
/// have the redundancy that it asks for.
Result<Topology> find_topology(Group& group, const Settings& settings, const std::string& node_key,
                               bool leads_node);

}  // namespace perdure
