#include "sweep.hpp"

namespace perdure {
namespace {

/// It creates the store, and where only one version is kept, its second checkpoint prunes.
const Scenario first_job = jobs({}, {.versions = {1, 2}});

using Checkpoint = Sweep;

TEST_P(Checkpoint, SurvivesTheFailureOfAnyCall) { fail_each_call(first_job); }

TEST_P(Checkpoint, SurvivesBeingKilledAtAnyCall) { kill_at_each_call(first_job); }

TEST_P(Checkpoint, SurvivesAPowerCutAtAnyCall) { cut_power_at_each_call(first_job); }

constexpr std::size_t more_than_staging = 80 * kib;
constexpr std::size_t enough_for_direct_writes = 260 * kib;

const std::vector<Layout> layouts{
    {.name = "Staged", .keep = 1},
    {.name = "WrittenDirectly", .shard_bytes = enough_for_direct_writes, .one_fault_in = 3},
    {.name = "Spilled", .staging = Staging::spills, .keep = 1, .shard_bytes = more_than_staging},
    {.name = "SpilledToScratch",
     .staging = Staging::spills,
     .scratch = true,
     .shard_bytes = more_than_staging,
     .one_fault_in = 4},
    {.name = "Unstaged",
     .staging = Staging::none,
     .traits = {.hard_links = false},
     .one_fault_in = 2},
    {.name = "UnstagedThroughScratch",
     .staging = Staging::none,
     .scratch = true,
     .one_fault_in = 4},
    {.name = "ScratchAlone", .scratch = true, .persistent = false, .keep = 1, .one_fault_in = 3},
    {.name = "ThreeRanks", .ranks = 3, .keep = 1, .one_fault_in = 4},
    {.name = "TwoNodesWithScratch",
     .ranks = 2,
     .node_per_rank = true,
     .scratch = true,
     .keep = 1,
     .one_fault_in = 8},
    {.name = "TwoNodesWithParity",
     .ranks = 2,
     .node_per_rank = true,
     .scratch = true,
     .parity = true,
     .keep = 1,
     .one_fault_in = 40},
};

INSTANTIATE_TEST_SUITE_P(, Checkpoint, ::testing::ValuesIn(layouts),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace perdure
