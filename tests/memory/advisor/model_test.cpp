#include "memory/advisor/model.hpp"

#include <cmath>

#include "base/median.hpp"
#include "made_up.hpp"
#include "memory/advisor/exploration.hpp"
#include "memory/advisor/records.hpp"
#include "memory/advisor/regression.hpp"

namespace perdure::advisor {
namespace {

using testing::HasSubstr;

TEST(Regression, FindsALineDespiteAConstantColumn) {
  const Row weights = fit_linear({{1, 5}, {2, 5}, {4, 5}}, {5, 8, 14});
  EXPECT_NEAR(apply_linear(weights, {10, 5}), 32, 1e-3);
}

TEST(Regression, CostsAreNeverNegativeAndStayOneWhereUnseen) {
  const Row weights = fit_costs({{10, 0, 0}, {10, 10, 0}}, {40, 20});
  EXPECT_NEAR(weights[0], 3, 1e-3);
  EXPECT_EQ(weights[1], 0);
  EXPECT_NEAR(weights[2], 1, 1e-9);
}

TEST(Regression, ScoresAndRanks) {
  EXPECT_DOUBLE_EQ(r_squared({1, 2, 3}, {1, 2, 4}), 0.5);
  EXPECT_EQ(r_squared({1, 1}, {1, 2}), 0);
  EXPECT_EQ(quantile({4, 1, 3, 2}, 0.75), 3);
  EXPECT_EQ(median({4, 1, 3, 2}), 2.5);
}

TEST(Experience, AMarginComesFromSimilarPredictions) {
  Experience experience;
  for (int index = 1; index <= 100; ++index) {
    experience.predicted.insert(experience.predicted.end(), {1.1, 5});
    experience.measured.insert(experience.measured.end(),
                               {1.1 * (1 + index / 1e3), 5 * (1 + index / 1e2)});
  }
  EXPECT_NEAR(experience.margin(1.05, 0.95), 1.095, 1e-9);
  EXPECT_NEAR(experience.margin(4, 0.5), 1.5, 1e-9);
}

/// On a link with a knee at half load, which the cost terms don't have.
std::vector<Run> made_up_runs(std::initializer_list<double> fault_counts, std::size_t each) {
  std::vector<Run> runs;
  for (const double faults : fault_counts) {
    const auto workload = std::make_shared<const Workload>(
        made_up_workload(fmt::format("w{}", faults), {made_up_region("all", gib, faults)}));
    for (const Question& one : draw_runs(*workload, {}, each, static_cast<std::uint64_t>(faults))) {
      const double misses = traffic_at(*workload, one.shares)->remote_faults;
      const double seconds = 1 + misses * (60e-6 + one.link.latency_seconds);
      runs.push_back(
          {workload, one.shares, one.link, seconds * (one.link.utilisation() > 0.5 ? 1.5 : 1), 1});
    }
  }
  return runs;
}

class TrainedModel : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    trained_ = train(made_up_runs({100, 1000, 3000, 10000, 20000, 40000}, 25));
  }
  static void TearDownTestSuite() { trained_ = Error{}; }

  void SetUp() override {
    if (trained_.is(ErrorKind::unsupported)) GTEST_SKIP() << trained_.error().message;
    ASSERT_EQ(complaint(trained_), "");
    model_ = trained_->model;
  }

  Forecast ask(double faults, double share, const Link& link) const {
    const Workload workload = made_up_workload("new", {made_up_region("all", gib, faults)});
    return model_.forecast({{&workload, {share}, link}}, default_confidence)->at(0);
  }

  static inline Result<Training> trained_ = Error{};
  Model model_;
};

TEST_F(TrainedModel, PredictsNewWorkloadsBetterThanWithoutItsTrees) {
  const Comparison tested = *model_.compare(made_up_runs({500, 6000, 30000}, 20));
  const double r2 = accuracy_of(tested.measured, tested.trees).r2;
  EXPECT_GT(r2, 0.9);
  EXPECT_GT(r2, accuracy_of(tested.measured, tested.costs).r2);
  const Forecast mild = ask(200, 0.5, {20e-6, 1e9});
  EXPECT_EQ(mild.doubt, "");
  EXPECT_NEAR(mild.slowdown, 1.01, 0.05);
  EXPECT_GT(mild.bound, mild.slowdown);
}

TEST_F(TrainedModel, DoubtsWhatIsHarsherThanAllItHasSeen) {
  EXPECT_THAT(ask(200, 0.5, {0, 1e9, 9e8}).doubt, HasSubstr("load, 90%, is beyond"));
  EXPECT_THAT(ask(200, 0.5, {0, 1e9, 1e9}).doubt, HasSubstr("full"));
  EXPECT_THAT(ask(200, 0.5, {1e-3, 1e9}).doubt, HasSubstr("latency, 1 ms"));
  EXPECT_THAT(ask(200, 0.5, {0, 1e7}).doubt, HasSubstr("bandwidth, 10 MB/s"));
  EXPECT_THAT(ask(1e6, 0.5, {0, 1e9}).doubt, HasSubstr("remote faults"));
  EXPECT_THAT(ask(200, 0.1, {0, 1e9}).doubt, HasSubstr("so small a share"));
  EXPECT_TRUE(ask(1e6, 1, {1, 1}).is_within(1));
}

TEST_F(TrainedModel, IsLoadedOnlyIfSoundAndFromTheSameRuns) {
  std::string text = *save_model(model_, "runs");
  const Forecast before = ask(5000, 0.5, {50e-6, 5e8, 3e8});
  model_ = load_model(text, "runs")->value();
  EXPECT_EQ(ask(5000, 0.5, {50e-6, 5e8, 3e8}).bound, before.bound);
  EXPECT_FALSE(*load_model(text, "more runs"));
  EXPECT_FALSE(*load_model(text.substr(0, text.size() / 2), "runs"));
  EXPECT_FALSE(*load_model(text.replace(text.find("learner"), 1, "L"), "runs"));
  EXPECT_TRUE(load_model(R"({"format": 2})", "runs").is(ErrorKind::unsupported));
}

TEST(Model, WithFewRunsDoubtsEverything) {
  const std::vector<advisor::Run> runs = made_up_runs({1000}, fewest_runs - 1);
  const Question question{runs[0].workload.get(), runs[0].shares, runs[0].link};
  EXPECT_EQ(train(runs)->model.forecast({question}, default_confidence)->at(0).doubt,
            "the model needs 30 runs, and has 29");
}

TEST(Experience, WithFewWorkloadsKnowsOnlyThose) {
  Experience experience;
  for (std::size_t run = 0; run < fewest_runs; ++run) experience.add("kv", {});
  EXPECT_EQ(experience.doubt("kv", {}), "");
  EXPECT_THAT(experience.doubt("scan", {}), HasSubstr("needs 5 others, and has 1"));
}

}  // namespace
}  // namespace perdure::advisor
