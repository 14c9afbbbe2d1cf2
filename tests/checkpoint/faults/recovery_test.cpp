#include "audit.hpp"
#include "sweep.hpp"

namespace perdure {
namespace {

/// Adopts version 2, which a dead job left in staging, and restores it.
const Scenario adopting = jobs({{.versions = {1, 2}, .dies_at = 2}}, {.restores = true});

const Job resuming{.restores = true, .versions = {3}};

using Recovery = Sweep;

TEST_P(Recovery, MakesWhatADeadJobStagedDurable) {
  play(adopting, {.call = SIZE_MAX}, [](Site& site, const JobReport& report) {
    EXPECT_EQ(report.restored, 1U);
    site.history()[1].promised = Level::durable;
    site.cut_power(Loss::everything, 0);
  });
}

TEST_P(Recovery, SurvivesTheFailureOfAnyCall) { fail_each_call(adopting); }

TEST_P(Recovery, SurvivesBeingKilledAtAnyCall) { kill_at_each_call(adopting); }

TEST_P(Recovery, SurvivesAPowerCutAtAnyCall) { cut_power_at_each_call(adopting); }

TEST_P(Recovery, SurvivesAPowerCutWhileRecoveringFromAnyOtherStop) {
  const Scenario first = jobs({}, {.versions = {1, 2}});
  const std::size_t first_calls = rehearse(first).size();
  const std::size_t second_calls = rehearse(jobs({{.versions = {1, 2}}}, resuming)).size();
  std::mt19937_64 random(1);
  for (std::size_t call = 0; call < first_calls; ++call) {
    play(first, {.call = call, .halts = true}, [&](Site& site, const JobReport&) {
      random() % 2 == 0 ? site.restart() : site.cut_power(Loss::random, random());
      site.files().inject({.call = random() % second_calls, .halts = true});
      jobs({}, resuming).act(site);
      site.cut_power(Loss::random, random());
    });
  }
}

const std::vector<Layout> recovery_layouts{
    {.name = "OneRank", .keep = 1},
    {.name = "TwoRanksWithScratch", .ranks = 2, .scratch = true, .keep = 2, .one_fault_in = 4},
    {.name = "TwoNodes", .ranks = 2, .node_per_rank = true, .keep = 1, .one_fault_in = 3},
};

INSTANTIATE_TEST_SUITE_P(, Recovery, ::testing::ValuesIn(recovery_layouts),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace perdure
