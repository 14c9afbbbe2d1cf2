#include "store_fixture.hpp"

namespace perdure::test {
namespace {

using Open = StoreTest;

TEST_F(Open, RefusesNamesThatAreNotPlainWords) {
  for (const std::string& name :
       std::vector<std::string>{"", "a/b", "../up", "two words", std::string(128, 'x')}) {
    EXPECT_THAT([&] { Checkpointer run{name}; }, fails_with(PERDURE_ERROR_INVALID_ARGUMENT))
        << name;
  }
}

TEST_F(Open, NamesTheSettingWithABadValue) {
  EXPECT_THAT([] { Checkpointer run("run", Options().set("mode", "quick")); },
              fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "mode"));
}

TEST_F(Open, AnOptionOverridesTheEnvironmentAndAnEarlierOption) {
  const auto options =
      Options().set("persistent", folder + "/first").set("persistent", folder + "/second");
  Checkpointer{"run", options}.checkpoint(1);
  EXPECT_TRUE(std::filesystem::exists(folder + "/second"));
  EXPECT_FALSE(std::filesystem::exists(folder + "/first"));
  EXPECT_FALSE(std::filesystem::exists(folder + "/store"));
}

TEST_F(Open, ReadsTheSettingsFile) {
  std::ofstream(folder + "/run.ini") << "max_versions = 1\n";
  Checkpointer run{"run", Options().file(folder + "/run.ini")};
  run.checkpoint(1);
  run.checkpoint(2);
  run.close();

  Checkpointer later{"run"};
  EXPECT_EQ(later.select(1), std::nullopt);
  EXPECT_EQ(later.select(2), 2);
}

TEST_F(Open, OwnersKeepTheirVersionsApart) {
  Checkpointer{"run", Options().owner(1)}.checkpoint(10);
  Checkpointer{"run", Options().owner(2)}.checkpoint(20);
  EXPECT_EQ(Checkpointer("run", Options().owner(1)).select(), 10);
  EXPECT_EQ(Checkpointer("run", Options().owner(2)).select(), 20);
  EXPECT_EQ(Checkpointer("run").select(), std::nullopt);
}

TEST_F(Open, TwoSeriesShareAStoreInOneProcess) {
  Checkpointer ocean{"ocean"};
  Checkpointer air{"air"};
  ocean.checkpoint(1);
  air.checkpoint(2);
  ocean.close();
  air.checkpoint(3);
  air.close();
  EXPECT_EQ(Checkpointer{"ocean"}.select(), 1);
  EXPECT_EQ(Checkpointer{"air"}.select(), 3);
}

TEST_F(Open, AClosedCheckpointerRefusesAllButAnotherClose) {
  Checkpointer run{"run"};
  run.close();
  EXPECT_NO_THROW(run.close());
  EXPECT_THAT([&] { run.checkpoint(1); }, fails_with(PERDURE_ERROR_WRONG_STATE, "closed"));
}

TEST_F(Open, AMovedCheckpointerKeepsItsRegions) {
  std::vector<int> cells{1, 2};
  auto first = std::make_unique<Checkpointer>("run");
  first->protect("cells", cells);
  Checkpointer second = std::move(*first);
  first.reset();
  second.checkpoint(1);
  cells.clear();
  second.restore();
  EXPECT_THAT(cells, testing::ElementsAre(1, 2));
}

}  // namespace
}  // namespace perdure::test
