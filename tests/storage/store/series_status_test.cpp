#include "storage/store/series_status.hpp"

#include "handmade_store.hpp"

namespace perdure {
namespace {

class StatusOfSeries : public HandmadeStore {
 protected:
  Event& log(const char* kind, const WriteId& write) {
    return events.emplace_back(event_about(kind, series, write));
  }

  SeriesStatus derive(const std::vector<SeenWrite>& writes) {
    return derive_status(series, writes, events, Level::durable);
  }

  std::vector<Event> events;
};

TEST_F(StatusOfSeries, TheBacklogIsWhatWasTakenAfterTheNewestSafeVersion) {
  const SeriesStatus status =
      derive({{write_of(1), false, 10}, {write_of(2), true, 20}, {write_of(3), false, 30}});
  ASSERT_TRUE(status.newest_safe);
  EXPECT_EQ(status.newest_safe->write, write_of(2));
  EXPECT_EQ(status.backlog_versions, 1U);
  EXPECT_EQ(status.backlog_bytes, 30U);
}

TEST_F(StatusOfSeries, TheLogAddsVersionsThatAreStillOnOtherNodes) {
  for (const std::uint64_t version : {1, 2, 3}) log("checkpoint", write_of(version, 4)).bytes = 100;
  log("complete", write_of(3, 4)).level = "staged";
  const SeriesStatus status = derive({{write_of(1, 4), true}, {write_of(2, 4), false, 399}});
  EXPECT_EQ(status.backlog_versions, 2U);
  EXPECT_EQ(status.backlog_bytes, 799U);
}

TEST_F(StatusOfSeries, VersionsThatFailedOrWereDeletedAreNoBacklog) {
  for (const std::uint64_t version : {1, 2, 3}) log("checkpoint", write_of(version));
  log("complete", write_of(2)).level = "durable";
  log("error", write_of(3));
  EXPECT_EQ(derive({}).backlog_versions, 0U);
}

TEST_F(StatusOfSeries, AnErrorIsRecoveredFromOnlyByALaterSafeVersion) {
  log("error", write_of(1)).message = "first";
  log("error", write_of(3)).message = "last";
  events.push_back({.kind = "error", .series = "other"});
  const SeriesStatus status = derive({{write_of(2), true}});
  ASSERT_TRUE(status.last_error);
  EXPECT_EQ(status.last_error->message, "last");
  EXPECT_FALSE(status.recovered);
  EXPECT_TRUE(derive({{write_of(4), true}}).recovered);
}

TEST_F(StatusOfSeries, AnErrorOfTheWholeJobIsComparedByTime) {
  const WallTime noon(std::chrono::hours(12));
  events.push_back({.kind = "error", .time = noon});
  EXPECT_FALSE(derive({{write_of(1), true, 0, noon - std::chrono::hours(1)}}).recovered);
  EXPECT_TRUE(derive({{write_of(1), true, 0, noon + std::chrono::hours(1)}}).recovered);
}

TEST_F(StatusOfSeries, NeitherALocalVersionNorOneWithABadManifestIsSafe) {
  put_version(Role::persistent, write_of(1));
  put_version(Role::persistent, write_of(2));
  put_version(Role::scratch, write_of(3));
  std::filesystem::resize_file(path_of(Role::persistent, write_of(2)), 10);
  const auto statuses = must(read_status(store, Role::persistent, events));
  ASSERT_EQ(statuses.size(), 1U);
  ASSERT_TRUE(statuses[0].newest_safe);
  EXPECT_EQ(statuses[0].newest_safe->write, write_of(1));
}

TEST_F(StatusOfSeries, ASeriesKnownOnlyFromTheLogIsReportedWhileItsErrorIsOpen) {
  log("error", write_of(1));
  EXPECT_EQ(must(read_status(store, Role::persistent, events)).size(), 1U);
  log("complete", write_of(2)).level = "durable";
  EXPECT_EQ(must(read_status(store, Role::persistent, events)).size(), 0U);
}

}  // namespace
}  // namespace perdure
