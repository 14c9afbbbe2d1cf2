// Counts each node's work over a job's life, on ever more nodes. PERDURE_TEST_NODES sets the most.

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "fiber.hpp"
#include "machine.hpp"
#include "storage/store/flush.hpp"
#include "support/sandbox.hpp"

namespace perdure {
namespace {

using NodeList = std::vector<std::uint32_t>;

/// Numbers take more bytes as they grow, and a node may happen to serve one more rebuild.
constexpr double growth_allowed = 1.5;

NodeList sizes_to_try() {
#ifdef PERDURE_SANITIZED
  std::uint32_t most = 300;
#else
  std::uint32_t most = 10'000;
#endif
  if (const char* asked = std::getenv("PERDURE_TEST_NODES")) {
    most = static_cast<std::uint32_t>(std::stoul(asked));
  }
  NodeList sizes;
  for (std::uint32_t size = 100; size < most; size *= 10) sizes.push_back(size);
  sizes.push_back(most);
  return sizes;
}

NodeList nodes_from(std::uint32_t first, std::uint32_t count) {
  NodeList nodes(count);
  std::iota(nodes.begin(), nodes.end(), first);
  return nodes;
}

Status take(SimulatedRank& rank, LockstepGroup& group, std::uint64_t version,
            const std::vector<Role>& targets) {
  PERDURE_TRY(rank.store(version, targets));
  PERDURE_TRY(group.pause());
  PERDURE_TRY(rank.protect([] { return false; }));
  return rank.conclude();
}

/// The last rank takes it only after its peers have asked for its shard many times.
Status take_with_a_straggler(SimulatedRank& rank, LockstepGroup& group, std::uint64_t version,
                             const std::vector<Role>& targets) {
  int pauses = 0;
  const auto pause_until = [&](int count) -> Status {
    for (; pauses < count; ++pauses) PERDURE_TRY(group.pause());
    return {};
  };
  const bool is_late = group.rank() + 1 == group.size();
  PERDURE_TRY(pause_until(is_late ? 2 : 0));
  PERDURE_TRY(rank.store(version, targets));
  PERDURE_TRY(pause_until(1));
  int looks = 0;
  PERDURE_TRY(rank.protect([&] { return ++looks < 10 || (pauses < 3 && pause_until(3).ok()); }));
  PERDURE_TRY(pause_until(3));
  return rank.conclude();
}

Status restore_from(Role tier, SimulatedRank& rank, std::uint64_t version) {
  PERDURE_ASSIGN(const Role read, rank.restore(version));
  return read == tier ? Status{} : make_error(ErrorKind::mismatch, "it read {}", name_of(read));
}

Status restart(Machine& machine, const NodeList& nodes, const std::string& how, Role tier,
               std::uint64_t version) {
  return machine.launch(nodes, "Open " + how, [&](SimulatedRank& rank, LockstepGroup& group) {
    const Status restored = restore_from(tier, rank, version);
    return restored.ok() ? machine.end_phase(group, "Restore " + how) : restored;
  });
}

/// One rank on each node, with a scratch and XOR. The job dies with half of version 3 flushed.
Status live_with_redundancy(Machine& machine, std::uint32_t count) {
  machine.settings.scratch = "/scratch";
  machine.settings.scratch_versions = 1;
  machine.settings.redundancy = Scheme{3, 1};
  machine.settings.mode = Mode::thread;
  const std::vector<Role> both{Role::scratch, Role::persistent};
  NodeList nodes = nodes_from(0, count);
  const Machine::Body job = [&](SimulatedRank& rank, LockstepGroup& group) -> Status {
    PERDURE_TRY(take(rank, group, 1, both));
    PERDURE_TRY(machine.end_phase(group, "Checkpoint"));
    PERDURE_TRY(take(rank, group, 2, both));
    PERDURE_TRY(machine.end_phase(group, "Checkpoint and prune"));
    const bool is_flushed = group.rank() % 2 == 1;
    PERDURE_TRY(
        take_with_a_straggler(rank, group, 3, is_flushed ? both : std::vector{Role::scratch}));
    return machine.end_phase(group, "Checkpoint with a straggler");
  };
  PERDURE_TRY(machine.launch(nodes, "Open a new store", job));

  for (const std::uint32_t lost : {0U, 2U}) machine.lose(std::exchange(nodes[lost], count + lost));
  std::ranges::reverse(nodes);
  PERDURE_TRY(restart(machine, nodes, "after losing two nodes, ranks moved", Role::scratch, 3));
  PERDURE_TRY(restart(machine, nodes, "undamaged", Role::scratch, 3));
  for (const std::uint32_t node : nodes) machine.lose(node);
  return restart(machine, nodes, "after losing all nodes", Role::persistent, 3);
}

/// Two ranks on each node share a pack, and come back with other partners. The second job also has
/// two shared tiers, and dies with parts on one, version 2 on the other, and half of it flushed.
Status live_on_shared_tiers(Machine& machine, std::uint32_t count) {
  machine.settings.redundancy = Scheme{};
  machine.zeros = least_incremental_shard;
  NodeList in_blocks;
  NodeList in_turn;
  for (std::uint32_t rank = 0; rank < 2 * count; ++rank) {
    in_blocks.push_back(rank / 2);
    in_turn.push_back(rank % count);
  }
  const Machine::Body first_job = [&](SimulatedRank& rank, LockstepGroup& group) -> Status {
    PERDURE_TRY(take(rank, group, 1, {Role::persistent}));
    return machine.end_phase(group, "Checkpoint");
  };
  PERDURE_TRY(machine.launch(in_blocks, "Open a new store", first_job));

  machine.settings.tiers = {{.name = "spill", .path = "/shared/spill", .shared = true},
                            {.name = "burst", .path = "/shared/burst", .shared = true, .keep = 1}};
  const Role burst = named_role(1);
  const Machine::Body second_job = [&](SimulatedRank& rank, LockstepGroup& group) -> Status {
    PERDURE_TRY(restore_from(Role::persistent, rank, 1));
    PERDURE_TRY(machine.end_phase(group, "Restore, ranks regrouped"));
    const bool is_flushed = in_turn[group.rank()] % 2 == 0;
    PERDURE_TRY(take(rank, group, 2,
                     is_flushed ? std::vector{burst, Role::persistent} : std::vector{burst}));
    Tier& spill = rank.member().store->tier(named_role(0));
    PERDURE_TRY(spill.put(shard_key(rank.last_shard(), ShardFile::part), {}));
    return machine.end_phase(group, "Checkpoint, ranks regrouped");
  };
  PERDURE_TRY(machine.launch(in_turn, "Open, ranks regrouped", second_job));
  return restart(machine, in_turn, "after dying in a flush", burst, 2);
}

class Scale : public testing::Test {
 protected:
  void expect_flat_and_linear(Status (*live)(Machine&, std::uint32_t)) {
    const NodeList sizes = sizes_to_try();
    std::vector<std::vector<PhaseWork>> lives;
    for (const std::uint32_t size : sizes) {
      Machine machine;
      machine.settings = {.persistent = "/shared/store",
                          .staging_dir = sandbox_.disk() + "/none",
                          .max_versions = 1,
                          .max_parallelism = 1,
                          .compression = Compression::off};
      ASSERT_OK(live(machine, size));
      lives.push_back(std::move(machine.phases));
      std::vector<std::string> log = sandbox_.take_log();
      std::erase_if(log, [](const std::string& line) {
        return line.find("without staging") != std::string::npos;
      });
      EXPECT_THAT(log, testing::IsEmpty());
    }
    fmt::print("| Phase | Nodes | {} |\n", fmt::join(measure_names, " | "));
    for (std::size_t phase = 0; phase < lives[0].size(); ++phase) {
      for (std::size_t index = 0; index < sizes.size(); ++index) {
        compare(lives[0][phase], lives[index][phase], sizes[0], sizes[index]);
      }
    }
  }

 private:
  /// Also prints a row, in which each cell is the busiest other node's and then the leader's.
  static void compare(const PhaseWork& small, const PhaseWork& large, std::uint32_t few,
                      std::uint32_t many) {
    EXPECT_EQ(large.others[collective_calls], small.others[collective_calls]) << large.name;
    std::vector<std::string> cells;
    for (std::size_t measure = 0; measure < measures; ++measure) {
      SCOPED_TRACE(fmt::format("{} on {} nodes: {}", large.name, many, measure_names[measure]));
      const bool leader_may_grow = measure != collective_calls && measure < connections;
      const double factor = leader_may_grow ? static_cast<double>(many) / few : 1;
      EXPECT_LE(large.others[measure], static_cast<double>(small.others[measure]) * growth_allowed);
      EXPECT_LE(large.leader[measure],
                static_cast<double>(small.leader[measure]) * growth_allowed * factor);
      cells.push_back(fmt::format("{} / {}", large.others[measure], large.leader[measure]));
    }
    fmt::print("| {} | {} | {} |\n", large.name, many, fmt::join(cells, " | "));
  }

  Sandbox sandbox_;
};

TEST_F(Scale, WithRedundancyOnlyTheLeadersWorkGrowsAndThatLinearly) {
  expect_flat_and_linear(live_with_redundancy);
}

TEST_F(Scale, OnSharedTiersOnlyTheLeadersWorkGrowsAndThatLinearly) {
  expect_flat_and_linear(live_on_shared_tiers);
}

}  // namespace
}  // namespace perdure
