#include "storage/store/prune.hpp"

#include "storage/store/catalogue.hpp"
#include "storage/store/records.hpp"
#include "sweep.hpp"

namespace perdure {
namespace {

std::vector<WriteId> writes_in(const Store& store) {
  std::vector<WriteId> writes;
  for (const CatalogueEntry& entry : read_catalogue(store, Site::series).value_or({})) {
    writes.push_back(entry.write);
  }
  return writes;
}

/// Leaves a pinned version 1, and versions 2 and 3 as far as retention keeps them.
void write_and_pin(Site& site) {
  site.run({.versions = {1}});
  const Store store = site.lowest_tier().value();
  ASSERT_OK(pin_write(store, Site::series, writes_in(store).at(0)));
  site.history()[0].pinned = true;
  site.run({.versions = {2, 3}});
}

/// Writes version 3 again, and rolls back to a number that is pinned, without ever waiting.
const Scenario rewriting{write_and_pin, [](Site& site) {
                           return site.run({.versions = {3, 1}, .waits = false});
                         }};

using Retention = Sweep;

TEST_P(Retention, SurvivesTheFailureOfAnyCall) { fail_each_call(rewriting); }

TEST_P(Retention, SurvivesAPowerCutAtAnyCall) { cut_power_at_each_call(rewriting); }

INSTANTIATE_TEST_SUITE_P(
    , Retention,
    ::testing::Values(Layout{.name = "KeepingOne", .keep = 1, .one_fault_in = 3},
                      Layout{.name = "KeepingTwoOfTwoRanks",
                             .ranks = 2,
                             .keep = 2,
                             .traits = {.networked = true},
                             .one_fault_in = 5}),
    ::testing::PrintToStringParamName());

/// Its prunes delete packs, repack others for the first and second time, and leave some as they
/// are.
const Scenario chain = jobs({{.versions = {1, 2, 3}}}, {.versions = {4, 5}});

using Chain = Sweep;

TEST_P(Chain, SurvivesTheFailureOfAnyCall) { fail_each_call(chain); }

TEST_P(Chain, SurvivesAPowerCutAtAnyCall) { cut_power_at_each_call(chain); }

constexpr std::size_t enough_to_reuse = 64 * kib;

INSTANTIATE_TEST_SUITE_P(, Chain,
                         ::testing::Values(Layout{.name = "KeepingOne",
                                                  .keep = 1,
                                                  .shard_bytes = enough_to_reuse,
                                                  .shares_chunks = true,
                                                  .one_fault_in = 6},
                                           Layout{.name = "KeepingTwoOfTwoRanks",
                                                  .ranks = 2,
                                                  .keep = 2,
                                                  .shard_bytes = enough_to_reuse,
                                                  .shares_chunks = true,
                                                  .traits = {.networked = true},
                                                  .one_fault_in = 16},
                                           Layout{.name = "SpilledToScratch",
                                                  .staging = Staging::spills,
                                                  .scratch = true,
                                                  .keep = 1,
                                                  .shard_bytes = 2 * enough_to_reuse,
                                                  .shares_chunks = true,
                                                  .one_fault_in = 24}),
                         ::testing::PrintToStringParamName());

/// Removes versions 1 and 2, as a plan does that was made just before version 1 was pinned.
class Removal : public Sweep {
 protected:
  const Scenario removing{[this](Site& site) { prepare(site); },
                          [this](Site& site) { return remove(site); }};

 private:
  void prepare(Site& site) {
    write_and_pin(site);
    address_ = site.lowest_tier().value().address();
    doomed_ = writes_in(Store(address_, site.environment()));
    doomed_.pop_back();
    site.history()[1].promised = Level::none;
  }

  JobReport remove(Site& site) {
    const Store store(address_, site.environment());
    const auto removed = delete_writes(store, Role::persistent, Site::series, doomed_);
    if (!removed.ok())
      return {.errors = {store.on_tier(Role::persistent, removed.error()).message}};
    EXPECT_EQ(removed->writes, std::vector{doomed_.at(1)});
    return {};
  }

  StoreAddress address_;
  std::vector<WriteId> doomed_;
};

TEST_P(Removal, SparesAPinnedVersionWhicheverCallFails) { fail_each_call(removing); }

TEST_P(Removal, SparesAPinnedVersionWhereverItIsKilled) { kill_at_each_call(removing); }

TEST_P(Removal, SparesAPinnedVersionWhereverThePowerIsCut) { cut_power_at_each_call(removing); }

TEST_P(Removal, AMarkThatWasNeverTakenBackDoesNotUndoPinningAgain) {
  play(removing, {.call = SIZE_MAX}, [](Site& site, const JobReport&) {
    const Store store = site.lowest_tier().value();
    const WriteId pinned = writes_in(store).at(0);
    ASSERT_OK(put_record(store.tier(Role::persistent), Site::series, pinned, Record::mark));
    EXPECT_OK(pin_write(store, Site::series, pinned));
  });
}

INSTANTIATE_TEST_SUITE_P(, Removal,
                         ::testing::Values(Layout{.name = "OneRank"},
                                           Layout{.name = "SharingChunks",
                                                  .shard_bytes = enough_to_reuse,
                                                  .shares_chunks = true,
                                                  .one_fault_in = 3},
                                           Layout{
                                               .name = "TwoRanks", .ranks = 2, .one_fault_in = 3}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace perdure
