#include "analysis/variation/order.hpp"

#include <gmock/gmock.h>

#include <random>

#include "written_run.hpp"

namespace perdure::variation {
namespace {

/// One call for each letter, a second apart. Each joins an earlier step of its kind with that
/// chance.
std::vector<Step> steps_for(std::string_view calls, double merging = 0, unsigned seed = 0) {
  std::mt19937 dice(seed);
  std::vector<Step> steps;
  std::map<char, std::size_t> latest;
  for (std::size_t at = 0; at < calls.size(); ++at) {
    const auto time = static_cast<double>(at);
    if (latest.contains(calls[at]) && std::bernoulli_distribution(merging)(dice)) {
      ++steps[latest[calls[at]]].calls;
    } else {
      latest[calls[at]] = steps.size();
      steps.push_back({.start = time, .operation = calls[at]});
    }
    steps[latest[calls[at]]].end = time + 0.5;
  }
  return steps;
}

std::string fork_between(const std::vector<Step>& baseline, const std::vector<Step>& other) {
  const std::optional<Fork> fork = align(baseline, other).fork;
  if (!fork) return "none";
  const auto letter = [](const auto& step) {
    return static_cast<char>(step ? step->operation : '-');
  };
  return fmt::format("{} {}{}", fork->calls_before, letter(fork->baseline), letter(fork->other));
}

TEST(Order, NamesWhatEachRunDoesAtTheFirstDifference) {
  EXPECT_EQ(fork_between(steps_for("orwc"), steps_for("orwc")), "none");
  EXPECT_EQ(fork_between(steps_for("orwc"), steps_for("owrc")), "1 rw");
  EXPECT_EQ(fork_between(steps_for("orwc"), steps_for("orw")), "3 c-");
  EXPECT_EQ(fork_between(steps_for(""), steps_for("o")), "0 -o");
}

TEST(Order, CountsTheCallsInMergedSteps) {
  EXPECT_EQ(fork_between(steps_for("orrrrc", 1), steps_for("orrc", 1)), "3 rc");
  EXPECT_EQ(fork_between(steps_for("orrc"), steps_for("orrrrc", 1)), "3 cr");
  EXPECT_EQ(fork_between(steps_for("rrr", 1), steps_for("rr", 1)), "2 r-");
}

TEST(Order, IsTheSameHoweverCallsWereMergedAndDiffersWithOneMore) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 dice(seed);
    std::string calls(40, ' ');
    for (char& call : calls) call = static_cast<char>('a' + dice() % 4);
    const std::vector<Step> baseline = steps_for(calls, 0.6, seed + 1000);
    ASSERT_EQ(fork_between(baseline, steps_for(calls, 0.8, seed + 2000)), "none") << seed;
    calls.insert(dice() % 40, "b");
    ASSERT_NE(fork_between(baseline, steps_for(calls, 0.8, seed + 2000)), "none") << seed;
  }
}

TEST(Order, RacesAreFoundInsideMergedReceives) {
  const std::vector<Step> baseline{{.calls = 5, .sender = 1}, {.calls = 2, .sender = 2}};
  const std::vector<Step> split{
      {.calls = 2, .sender = 1}, {.calls = 3, .sender = 1}, {.sender = 2}};
  const std::vector<Step> raced{{.calls = 3, .sender = 1}, {.sender = 2}};
  EXPECT_FALSE(find_race(baseline, split));
  EXPECT_EQ(find_race(baseline, raced).value().fork.calls_before, 3);
}

TEST(Order, LeavesOutPollsPipesAndOtherThreads) {
  WrittenRun written(1);
  written.read(0, "/in/first", 1);
  written.call(0, {.file = "/in/beside", .seconds = 1, .thread = 7});
  written.call(0, {Layer::mpi, Effect::wait, "MPI_Test", "", 1});
  written.read(0, "pipe:[81]", 1);
  written.call(0, {Layer::mpi, Effect::wait, "MPI_Wait", "", 1, 0, -1, "f (libperdure-mpi.so.0)"});
  written.barrier();
  const std::vector runs{written.done(), written.done()};
  const Matching matching = match_runs(runs);
  const Steps steps = *read_steps(runs, matching, 0, matching.of_run[0].roles[0]);
  ASSERT_EQ(steps.all.size(), 2);
  EXPECT_EQ(matching.operations[steps.all[1].operation].name, "MPI_Barrier");
}

TEST(Names, ThoseMadeAnewInEachRunMatch) {
  const auto names =
      shared_names({{"/w/run-1/out-1", "/w/run-1/out-2", "/tmp/x.Ab3", "/tmp/7.log"},
                    {"/w/run-2/out-1", "/w/run-2/out-2", "/tmp/x.9zQ", "/tmp/8.log"}});
  EXPECT_THAT(names[0], testing::ElementsAre("/w/*/out-1", "/w/*/out-2", "/tmp/*", "/tmp/*.log"));
  EXPECT_EQ(names[0], names[1]);
}

TEST(Names, AFileOfOneRunAloneKeepsItsName) {
  const auto names = shared_names({{"/in/a", ""}, {"/in/a", "/in/b", "/in/"}});
  EXPECT_THAT(names[1], testing::ElementsAre("/in/a", "/in/b", "/in/"));
}

TEST(Roles, ProcessesMatchByCommandWhateverTheirOrderAndIds) {
  WrittenRun one(0);
  WrittenRun two(0);
  for (const char* command : {"/bin/cc a.c", "/bin/cc b.c", "ld /tmp/x1"}) one.start(command);
  for (const char* command : {"ld /tmp/y2", "/bin/cc b.c", "/bin/cc a.c"}) two.start(command);
  const Matching matching = match_runs(std::vector{one.done(), two.done()});
  EXPECT_THAT(matching.of_run[0].roles, testing::ElementsAre(1, 2, 3));
  EXPECT_THAT(matching.of_run[1].roles, testing::ElementsAre(3, 2, 1));
  EXPECT_EQ(matching.roles[2].name, "cc #2");
}

}  // namespace
}  // namespace perdure::variation
