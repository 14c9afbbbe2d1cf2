#pragma once

#include <map>

#include "fiber_network.hpp"
#include "lockstep_group.hpp"
#include "node_files.hpp"
#include "simulated_rank.hpp"
#include "support/fake_clock.hpp"

namespace perdure {

/// The work of one phase of a job's life.
struct PhaseWork {
  std::string name;
  std::array<std::uint64_t, measures> leader{};  ///< Of the node with rank 0.
  std::array<std::uint64_t, measures> others{};  ///< The most of any other.
};

/// Nodes with files of their own, a file system that they share, and a network.
class Machine {
 public:
  using Body = std::function<Status(SimulatedRank&, LockstepGroup&)>;

  /// Runs a job with rank r on the node `node_of[r]`. A node that is new to it is empty. Opening is
  /// a phase called `opening`.
  Status launch(const std::vector<std::uint32_t>& node_of, const std::string& opening,
                const Body& body);
  /// Collective. Notes the work since the last phase ended.
  Status end_phase(LockstepGroup& group, const std::string& name);
  void lose(std::uint32_t node) { nodes_.erase(node); }

  Settings settings;
  std::uint32_t zeros = 0;  ///< As for SimulatedRank.
  SimulatedFileSystem shared;
  std::vector<PhaseWork> phases;

 private:
  struct Node {
    Node(Machine& machine, std::uint32_t number)
        : name(fmt::format("node{:06}", number)),
          files(machine.shared, work),
          network(machine.servers_, name, work) {}

    std::string name;
    Work work{};
    NodeFiles files;
    FiberNetwork network;
  };

  FakeClock clock_;
  FiberNetwork::Servers servers_;
  std::map<std::uint32_t, Node> nodes_;
  std::uint32_t leader_ = 0;
};

}  // namespace perdure
