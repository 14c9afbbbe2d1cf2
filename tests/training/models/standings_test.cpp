#include "training/models/standings.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace perdure::models {
namespace {

using testing::ElementsAre;

const WriteId some_write{{1, 1}, 0, 1, 1};

/// Cached models, numbered from 1, with those losses.
Roster roster_with(const std::vector<std::optional<double>>& losses, std::uint32_t keep,
                   bool highest = false) {
  Change change{Contest{{"loss", highest}, keep}};
  for (const std::optional<double>& loss : losses) {
    Model& model =
        change.models.emplace_back(Model{.number = change.models.size() + 1, .holders = {7}});
    if (loss) model.metrics["loss"] = *loss;
  }
  Roster roster;
  roster.apply(change);
  return roster;
}

void alter(Roster& roster, std::uint64_t number, const std::function<void(Model&)>& edit) {
  Model model = *roster.find(number);
  edit(model);
  roster.apply({.models = {model}});
}

std::vector<std::uint64_t> numbers_of(const Models& models) {
  std::vector<std::uint64_t> numbers;
  for (const Model* model : models) numbers.push_back(model->number);
  return numbers;
}

TEST(Standings, NanRanksLastEitherWayAndAModelWithoutTheMetricIsNeverAmongTheBest) {
  const std::vector<std::optional<double>> losses{NAN, 2, {}, -INFINITY, INFINITY, 2};
  EXPECT_THAT(numbers_of(best_of(roster_with(losses, 9))), ElementsAre(4, 2, 6, 5, 1));
  EXPECT_THAT(numbers_of(best_of(roster_with(losses, 9, true))), ElementsAre(5, 2, 6, 4, 1));
}

TEST(Standings, KeptModelsAreFlushedFirstAndThenTheBestThatAreStillThere) {
  Roster roster = roster_with({1, 2, 3, 4, 5}, 3);
  alter(roster, 1, [](Model& model) { model.holders.clear(); });
  alter(roster, 2, [](Model& model) { model.durable = some_write; });
  alter(roster, 5, [](Model& model) { model.kept = true; });
  EXPECT_THAT(numbers_of(to_flush(roster)), ElementsAre(5, 3, 4));
}

TEST(Standings, AModelStaysDurableUntilItsBettersAreAndForGoodIfItIsKept) {
  Roster roster = roster_with({5, 4, 3, 2}, 1);
  for (const std::uint64_t number : {1, 2})
    alter(roster, number, [](Model& model) { model.durable = some_write; });
  alter(roster, 1, [](Model& model) { model.kept = true; });
  EXPECT_THAT(beaten(roster), testing::IsEmpty());
  alter(roster, 4, [](Model& model) { model.durable = some_write; });
  EXPECT_THAT(numbers_of(beaten(roster)), ElementsAre(2));
}

TEST(Standings, EvictionSparesWhatIsDueAndTakesTheWorstOrTheLeastRecent) {
  const Roster roster = roster_with({3, NAN, 1, {}, 9, {}}, 1);
  std::vector<Resident> residents;
  for (const auto& [number, model] : roster.models) {
    residents.push_back({model.get(), WallTime(Duration(number == 1 ? 99 : number))});
  }
  EXPECT_THAT(eviction_order(roster, Eviction::score, residents), ElementsAre(2, 5, 1, 4, 6));
  EXPECT_THAT(eviction_order(roster, Eviction::recency, residents), ElementsAre(2, 4, 5, 6, 1));
}

TEST(Standings, AContestMayGrowButNeitherShrinkNorTurnRound) {
  const Roster roster = roster_with({}, 3);
  EXPECT_TRUE(enter_contest(roster, {})->is_empty());
  EXPECT_EQ(enter_contest(roster, {.model_keep = 5})->contest->keep, 5U);
  EXPECT_TRUE(enter_contest(roster, {.model_keep = 2}).is(ErrorKind::mismatch));
  EXPECT_TRUE(enter_contest(roster, {.model_rank = Ranking{"loss", true}}).is(ErrorKind::mismatch));
  EXPECT_TRUE(enter_contest({}, {.model_keep = 2}).is(ErrorKind::invalid_argument));
}

}  // namespace
}  // namespace perdure::models
