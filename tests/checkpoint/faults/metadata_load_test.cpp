// A parallel file system's metadata server is shared by every rank of every job.

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "site.hpp"

namespace perdure {
namespace {

struct Load {
  std::size_t calls = 0;
  std::size_t listings = 0;
};

Job writing(std::size_t count) {
  Job job{.restores = true, .versions = std::vector<std::uint64_t>(count)};
  std::iota(job.versions.begin(), job.versions.end(), 1);
  return job;
}

/// What each rank of a job asks of the persistent tier. Leaves out the making of folders, which
/// falls to whichever rank comes first, and so the tries to create a file in one that is missing.
std::vector<Load> load_of(Site& site, const Job& job) {
  site.files().take_calls();
  const JobReport report = site.run(job);
  EXPECT_THAT(report.complaints(), ::testing::IsEmpty());
  std::vector<Load> loads(report.threads.size());
  std::set<std::string> created;
  for (const FileCall& call : site.files().take_calls()) {
    if (!call.path.starts_with(Site::persistent_path)) continue;
    if (call.kind == FileCall::Kind::make_directory) continue;
    if (call.kind == FileCall::Kind::create && !created.insert(call.path).second) continue;
    const auto thread = std::find(report.threads.begin(), report.threads.end(), call.thread);
    Load& load = loads.at(static_cast<std::size_t>(thread - report.threads.begin()));
    ++load.calls;
    load.listings += call.kind == FileCall::Kind::list;
  }
  return loads;
}

class MetadataLoad : public ::testing::Test {
 protected:
  /// That of a job which resumes from `history` versions, and takes some checkpoints.
  std::vector<Load> load(const Layout& layout, std::size_t history, std::size_t checkpoints) {
    Site site(sandbox_, layout);
    site.run(writing(history));
    Job job = writing(checkpoints);
    for (std::uint64_t& version : job.versions) version += history;
    return load_of(site, job);
  }

  Sandbox sandbox_;
};

TEST_F(MetadataLoad, OnlyRankZeroListsThePersistentTier) {
  for (const bool scratch : {false, true}) {
    const auto loads =
        load({.ranks = 3, .node_per_rank = true, .scratch = scratch, .keep = 2}, 3, 3);
    EXPECT_GT(loads[0].listings, 0U);
    EXPECT_EQ(loads[1].listings + loads[2].listings, 0U);
  }
}

TEST_F(MetadataLoad, OnlyRankZeroListsThePersistentTierAfterACrash) {
  Site site(sandbox_, {.ranks = 3, .node_per_rank = true, .scratch = true});
  site.run({.versions = {1, 2}, .dies_at = 2});
  site.restart();
  const auto loads = load_of(site, writing(1));
  EXPECT_EQ(loads[1].listings + loads[2].listings, 0U);
}

TEST_F(MetadataLoad, AnotherRanksCallsGrowWithNeitherTheRanksNorTheHistory) {
  // The first version's stamp is all zeros, and so is never read.
  const std::size_t calls = load({.ranks = 2}, 2, 3)[1].calls;
  EXPECT_EQ(load({.ranks = 8}, 2, 3)[7].calls, calls);
  EXPECT_EQ(load({.ranks = 2}, 40, 3)[1].calls, calls);
}

TEST_F(MetadataLoad, RankZerosCallsGrowWithNeitherWhileNothingIsPruned) {
  const std::size_t calls = load({.ranks = 2}, 1, 3)[0].calls;
  EXPECT_EQ(load({.ranks = 8}, 1, 3)[0].calls, calls);
  EXPECT_LE(load({.ranks = 2}, 40, 3)[0].calls, calls);
}

TEST_F(MetadataLoad, ALongHistoryIsNotListedAfterEachCheckpoint) {
  constexpr std::size_t checkpoints = 8;
  const std::size_t listings = load({.ranks = 1}, 1, checkpoints)[0].listings;
  EXPECT_LE(load({.ranks = 1}, 160, checkpoints)[0].listings, listings - 2 * (checkpoints - 1));
}

TEST_F(MetadataLoad, ACheckpointCostsAnotherRankAFewCalls) {
  constexpr std::size_t checkpoints = 10;
  const std::size_t idle = load({.ranks = 2}, 1, 0)[1].calls;
  // Look for an earlier try; create, write, sync, close and rename its pack; and sync the three
  // folders above it.
  EXPECT_LE(load({.ranks = 2}, 1, checkpoints)[1].calls, idle + 9 * checkpoints);
}

}  // namespace
}  // namespace perdure
