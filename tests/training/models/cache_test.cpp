// Several nodes in one process, each with a real server on loopback.

#include "training/models/cache.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <latch>
#include <thread>

#include "base/folder.hpp"
#include "support/sandbox.hpp"
#include "training/models/server.hpp"

namespace perdure::models {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::size_t tensor_bytes = 600 * kib;

RegionData tensor_of(const std::string& name, std::uint64_t seed, std::size_t size = tensor_bytes) {
  const auto bytes = std::make_shared<const Bytes>(seeded_bytes(size, seed));
  return {std::make_shared<RegionInfo>(RegionInfo{.name = name, .shape = {size}}), bytes->data(),
          bytes};
}

/// All have the same body, and each a head of its own.
std::vector<RegionData> variant(std::uint64_t seed) {
  return {tensor_of("body", 1), tensor_of("head", 100 + seed), tensor_of("none", 0, 0)};
}

class Nodes : public testing::Test {
 protected:
  Nodes() {
    settings.listen = "127.0.0.1";
    settings.compression = Compression::off;
  }

  Site site_of(int node) const {
    Settings own = settings;
    own.failure_domain = fmt::format("node{}", node);
    return *Site::find(own, "models", IfMissing::create);
  }

  std::unique_ptr<Cache> join(int node, bool joins = true) {
    const auto launch = [this, node]() -> Status {
      PERDURE_ASSIGN(auto server, Server::start(site_of(node)));
      const std::lock_guard lock(mutex);
      servers[node] = std::move(server);
      return {};
    };
    auto cache = Cache::open(site_of(node), launch, joins);
    EXPECT_OK(cache);
    return *std::move(cache);
  }

  void lose(int node) {
    servers.erase(node);
    ASSERT_OK(remove_tree(site_of(node).racks().front().path));
  }

  static Status put(Cache& cache, std::uint64_t seed, std::optional<double> loss = {}) {
    Model model{.name = std::to_string(seed)};
    if (loss) model.metrics["loss"] = *loss;
    return status_of(cache.put(model, variant(seed)));
  }

  /// "ok" if it gives what `put` put.
  static std::string get(Cache& cache, std::uint64_t seed) {
    const Result<Fetched> got = cache.get(std::to_string(seed));
    if (!got.ok()) return got.error().message;
    const auto is_same = [](const FetchedRegion& found, const RegionData& wanted) {
      return *found.info == *wanted.info &&
             text_of({found.bytes.get(), found.info->size_bytes()}) == text_of(wanted.view());
    };
    const std::vector<RegionData> wanted = variant(seed);
    return std::equal(got->regions.begin(), got->regions.end(), wanted.begin(), wanted.end(),
                      is_same)
               ? "ok"
               : "wrong data";
  }

  static std::vector<std::string> names_in(Cache& cache, std::string_view state) {
    std::vector<std::string> names;
    for (const Listed& one : cache.list({.all = true}).value_or({})) {
      if (state_of(one.model, Level::durable) == state) names.push_back(one.model.name);
    }
    return names;
  }

  std::vector<std::string> tensors_on(int node) const {
    return files_below(site_of(node).racks().front().path, ".tensor");
  }
  std::uint64_t tensors_flushed() const {
    std::uint64_t bytes = 0;
    for (const std::string& pack : files_below(sandbox.disk(), ".pack"))
      bytes += fs::file_size(pack);
    return bytes / tensor_bytes;
  }

  Sandbox sandbox;
  Settings settings = sandbox.settings();
  std::mutex mutex;
  std::map<int, std::unique_ptr<Server>> servers;
};

TEST_F(Nodes, SharedTensorsAreStoredOnceAndOnlyKeptModelsAreFlushed) {
  const auto cache = join(0);
  for (const int seed : {1, 2, 3, 4}) ASSERT_OK(put(*cache, seed));
  ASSERT_OK(cache->wait());
  EXPECT_EQ(tensors_on(0).size(), 5U);
  EXPECT_EQ(tensors_flushed(), 0U);
  for (const char* name : {"2", "4"}) ASSERT_OK(cache->keep(name));
  ASSERT_OK(cache->discard("3"));
  ASSERT_OK(cache->wait());
  EXPECT_EQ(tensors_on(0).size(), 4U);
  EXPECT_EQ(tensors_flushed(), 3U);
  EXPECT_EQ(files_below(sandbox.disk(), ".pin").size(), 2U);
  EXPECT_EQ(get(*cache, 3), "model \"3\" has been discarded");

  lose(0);
  ASSERT_OK(cache->discard("2"));
  EXPECT_EQ(get(*cache, 4), "ok");
  EXPECT_EQ(tensors_flushed(), 2U);
}

TEST_F(Nodes, TheBestSoFarTakeEachOthersPlacesOnTheTier) {
  settings.model_rank = Ranking{"loss"};
  settings.model_keep = 2;
  const auto cache = join(0);
  int seed = 0;
  for (const double loss : std::vector<double>{NAN, 5, 7, 3, 9, 4}) {
    ASSERT_OK(put(*cache, ++seed, loss));
    ASSERT_OK(cache->wait());
  }
  EXPECT_THAT(names_in(*cache, "durable"), ElementsAre("4", "6"));
  ASSERT_OK(cache->discard("4"));
  ASSERT_OK(cache->set_metrics("5", {{"loss", 1}}));
  ASSERT_OK(cache->wait());
  EXPECT_THAT(names_in(*cache, "durable"), ElementsAre("5", "6"));
  EXPECT_EQ(files_below(sandbox.disk(), ".commit").size(), 2U);
  lose(0);
  EXPECT_EQ(get(*cache, 5), "ok");
  EXPECT_EQ(get(*cache, 6), "ok");
}

TEST_F(Nodes, TheWorstAreEvictedAndCannotBeKeptAfterwards) {
  settings.model_rank = Ranking{"loss"};
  settings.model_capacity = 4 * tensor_bytes;
  const auto cache = join(0);
  int seed = 0;
  for (const double loss : {2, 9, 1, 5, 3}) ASSERT_OK(put(*cache, ++seed, loss));
  EXPECT_THAT(names_in(*cache, "evicted"), ElementsAre("4", "2"));
  EXPECT_EQ(tensors_on(0).size(), 4U);
  EXPECT_EQ(outcome_of(cache->keep("2")), "model \"2\" has been evicted");
  EXPECT_TRUE(put(*cache, 1).is(ErrorKind::exists));
  EXPECT_OK(put(*cache, 2));
}

TEST_F(Nodes, AGetCountsAsAUseAndAModelThatCannotFitEvictsNothing) {
  settings.model_capacity = 3 * tensor_bytes;
  const auto cache = join(0);
  for (const int seed : {1, 2}) ASSERT_OK(put(*cache, seed));
  EXPECT_EQ(get(*cache, 1), "ok");
  ASSERT_OK(put(*cache, 3));
  const std::vector large{tensor_of("all", 9, 4 * tensor_bytes)};
  EXPECT_TRUE(cache->put({.name = "large"}, large).is(ErrorKind::no_space));
  EXPECT_THAT(names_in(*cache, "cached"), ElementsAre("1", "3"));
}

TEST_F(Nodes, AFullRackGivesWayToTheNext) {
  settings.model_capacity = 2 * tensor_bytes;
  settings.tiers = {
      {.name = "flash", .path = sandbox.disk() + "/flash", .capacity = 2 * tensor_bytes}};
  const auto cache = join(0);
  for (const int seed : {1, 2, 3}) ASSERT_OK(put(*cache, seed));
  EXPECT_EQ(files_below(settings.tiers[0].path, ".tensor").size(), 2U);
  for (const int seed : {1, 2, 3}) EXPECT_EQ(get(*cache, seed), "ok");
}

TEST_F(Nodes, WhatATrialCannotReachTheFilesForIsSentToTheServer) {
  settings.model_capacity = tensor_bytes;
  const std::string flash = sandbox.disk() + "/flash";
  settings.tiers = {{.name = "flash", .path = flash}};
  const auto first = join(0);
  settings.tiers.clear();
  ASSERT_OK(put(*join(0), 1));
  EXPECT_EQ(files_below(flash, ".tensor").size(), 1U);
  EXPECT_EQ(get(*first, 1), "ok");
}

TEST_F(Nodes, AnEvictedModelsFilesAreFilledAgainOrDeleted) {
  settings.model_capacity = 2 * tensor_bytes;
  const auto cache = join(0);
  ASSERT_OK(put(*cache, 1));
  // Open files keep their numbers from being given to new ones.
  std::vector<std::ifstream> opened;
  for (const std::string& file : tensors_on(0)) opened.emplace_back(file);
  const auto inodes = [&] {
    std::set<ino_t> numbers;
    for (const std::string& file : tensors_on(0)) {
      struct stat status {};
      if (::stat(file.c_str(), &status) == 0) numbers.insert(status.st_ino);
    }
    return numbers;
  };
  const std::set<ino_t> before = inodes();
  ASSERT_OK(put(*cache, 2));
  EXPECT_EQ(inodes(), before);
  servers.erase(0);
  EXPECT_EQ(get(*cache, 2), "ok");
  ASSERT_OK(cache->put({.name = "other"}, std::vector{tensor_of("all", 9, 2 * tensor_bytes)}));
  EXPECT_EQ(tensors_on(0).size(), 1U);
}

TEST_F(Nodes, AModelThatIsLargeEnoughForThreadsComesBackWithItsEqualTensors) {
  const auto cache = join(0);
  std::vector<RegionData> tensors;
  for (const int index : {0, 1, 2, 3, 4, 5}) {
    tensors.push_back(tensor_of(std::to_string(index), index % 4, mib + index % 4 * tensor_bytes));
  }
  ASSERT_OK(cache->put({.name = "large"}, tensors));
  EXPECT_EQ(tensors_on(0).size(), 4U);
  const Result<Fetched> got = cache->get("large");
  ASSERT_OK(got);
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const std::string_view wanted = text_of(tensors[index].view());
    EXPECT_TRUE(text_of({got->regions.at(index).bytes.get(), wanted.size()}) == wanted) << index;
  }
}

TEST_F(Nodes, ATensorThatChangesDuringItsPutIsRefusedAndLeavesNothing) {
  const auto cache = join(0);
  const RegionData hashed = tensor_of("weights", 1, kib);
  const RegionData changed = tensor_of("weights", 2, kib);
  Manifest manifest({{std::string(default_cache)}, {.ranks = 1}});
  manifest.regions.push_back({.info = hashed.info, .chunk_count = 1});
  manifest.chunks.push_back(plain_chunk(kib, hash_bytes(hashed.view())));
  const Keeper keeper(cache->site(), cache->nodes()->front().peer);
  EXPECT_EQ(outcome_of(keeper.store_here({.name = "1"}, manifest, std::array{changed.view()})),
            "\"weights\" changed while the model was being put");
  EXPECT_THAT(tensors_on(0), testing::IsEmpty());
  EXPECT_TRUE(cache->find("1").is(ErrorKind::not_found));
}

TEST_F(Nodes, APutWaitsForKeptModelsToBeFlushedAndNeverEvictsThemBefore) {
  settings.model_capacity = 2 * tensor_bytes;
  settings.persistent_bandwidth = 20 * mib;
  const auto cache = join(0);
  for (const int seed : {1, 2, 3}) {
    ASSERT_OK(cache->put({.name = std::to_string(seed), .kept = true}, variant(seed)));
  }
  ASSERT_OK(cache->wait_for_own());
  for (const int seed : {1, 2, 3}) EXPECT_EQ(get(*cache, seed), "ok");
}

TEST_F(Nodes, AFailedFlushFailsTheWaitAndIsTriedAgain) {
  const auto cache = join(0);
  ASSERT_OK(put(*cache, 1));
  ASSERT_OK(cache->keep("1"));
  ASSERT_OK(cache->wait());
  const std::string series = settings.persistent + "/models.series";
  fs::rename(series, series + "~");
  fs::create_symlink("/dev/null/nowhere", series);
  ASSERT_OK(cache->put({.name = "2", .kept = true}, variant(2)));
  EXPECT_THAT(outcome_of(Keeper(cache->site(), cache->nodes()->front().peer)
                             .settle(std::array<std::uint64_t, 1>{2})),
              HasSubstr("cannot flush model \"2\": persistent tier: "));
  fs::remove(series);
  fs::rename(series + "~", series);
  EXPECT_OK(cache->wait());
  EXPECT_THAT(names_in(*cache, "durable"), ElementsAre("1", "2"));
}

TEST_F(Nodes, AModelThatIsDiscardedDuringItsFlushLeavesNothing) {
  settings.persistent_bandwidth = mib;
  const auto cache = join(0);
  const std::vector large{tensor_of("all", 9, 16 * mib)};
  ASSERT_OK(cache->put({.name = "large", .kept = true}, large));
  while (!cache->find("large")->flushing) std::this_thread::yield();
  ASSERT_OK(cache->discard("large"));
  servers[0]->finish();
  EXPECT_THAT(files_below(settings.persistent + "/models.series"), testing::IsEmpty());
}

TEST_F(Nodes, AnyNodeGetsAnyModelAndEachLostNodeIsMadeGood) {
  std::vector<std::unique_ptr<Cache>> caches;
  for (const int node : {0, 1, 2}) caches.push_back(join(node));
  for (const int node : {0, 1, 2}) ASSERT_OK(put(*caches[node], node));
  const auto outsider = join(9, /*joins=*/false);
  for (const int node : {0, 1}) {
    ASSERT_OK(outsider->wait());
    lose(node);
    for (const int seed : {0, 1, 2}) EXPECT_EQ(get(*outsider, seed), "ok");
  }
  EXPECT_EQ(tensors_flushed(), 0U);
  ASSERT_OK(outsider->keep("0"));
  ASSERT_OK(outsider->wait_for_own());
  lose(2);
  EXPECT_EQ(get(*outsider, 0), "ok");
  EXPECT_THAT(outcome_of(outsider->keep("1")), HasSubstr("no node that has it answers"));
}

TEST_F(Nodes, DamageIsNeverHandedOutNorBuiltOn) {
  const auto cache = join(0);
  ASSERT_OK(put(*cache, 1));
  servers.erase(0);
  for (const std::string& file : tensors_on(0)) flip_bit(file, 5);
  ASSERT_OK(put(*cache, 2));
  EXPECT_EQ(get(*cache, 2), "ok");
  EXPECT_EQ(get(*cache, 1), "model \"1\" has been evicted");

  const auto other = join(1);
  ASSERT_OK(cache->wait());
  for (const std::string& file : tensors_on(0)) flip_bit(file, 5);
  EXPECT_EQ(get(*cache, 2), "ok");
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("reading another copy")));
}

TEST_F(Nodes, AServerThatIsStartedAgainHasItsModels) {
  ASSERT_OK(put(*join(0), 1));
  servers.erase(0);
  EXPECT_EQ(get(*join(0), 1), "ok");
}

TEST_F(Nodes, AServerThatIsStartedWithoutATierStillHasWhatOverflowedThere) {
  settings.model_capacity = 2 * tensor_bytes;
  settings.tiers = {{.name = "flash", .path = sandbox.disk() + "/flash"}};
  for (const int seed : {1, 2}) ASSERT_OK(put(*join(0), seed));
  ASSERT_EQ(files_below(settings.tiers[0].path, ".tensor").size(), 1U);
  servers.erase(0);
  settings.tiers.clear();
  EXPECT_EQ(get(*join(0), 2), "ok");
}

/// Makes the journal say that the flush of the one model, which is durable, is still going on.
void forget_end_of_flush(const Site& site) {
  Journal journal(site.tier(), site.series().name, site.settings().timeout);
  ASSERT_OK(journal.change([](const Roster& roster) -> Result<Change> {
    Model model = *roster.models.begin()->second;
    model.flushing = std::exchange(model.durable, {});
    return Change{.models = {model}};
  }));
}

TEST_F(Nodes, AFlushThatEndedJustBeforeItsNodeWasLostCounts) {
  ASSERT_OK(join(0)->put({.name = "1", .kept = true}, variant(1)));
  ASSERT_OK(join(0)->wait());
  lose(0);
  forget_end_of_flush(site_of(0));
  const auto outsider = join(9, /*joins=*/false);
  EXPECT_OK(outsider->wait());
  EXPECT_EQ(get(*outsider, 1), "ok");
}

TEST_F(Nodes, WhatAKilledFlushLeftGoesOnceItIsDoneAgain) {
  ASSERT_OK(join(0)->put({.name = "1", .kept = true}, variant(1)));
  ASSERT_OK(join(0)->wait());
  servers.erase(0);
  for (const char* const suffix : {".pin", ".commit"}) {
    fs::remove(files_below(sandbox.disk(), suffix).at(0));
  }
  forget_end_of_flush(site_of(0));
  ASSERT_OK(join(0)->wait());
  EXPECT_EQ(files_below(sandbox.disk(), ".pack").size(), 1U);
  EXPECT_EQ(get(*join(0), 1), "ok");
}

TEST_F(Nodes, AGetAndAKeepStartTheServerOfTheirNodeAgain) {
  const auto cache = join(0);
  ASSERT_OK(put(*cache, 1));
  servers.erase(0);
  EXPECT_EQ(get(*cache, 1), "ok");
  servers.erase(0);
  ASSERT_OK(cache->keep("1"));
  ASSERT_OK(cache->wait());
  EXPECT_THAT(names_in(*cache, "durable"), ElementsAre("1"));
}

TEST_F(Nodes, AWaitPinsWhatACrashHasLeftUnpinned) {
  const auto cache = join(0);
  ASSERT_OK(cache->put({.name = "1", .kept = true}, variant(1)));
  ASSERT_OK(cache->wait());
  fs::remove(files_below(sandbox.disk(), ".pin").at(0));
  ASSERT_OK(cache->wait());
  EXPECT_EQ(files_below(sandbox.disk(), ".pin").size(), 1U);
}

TEST_F(Nodes, AKeptModelThatWasLostWithItsNodeFailsAWaitAndAStopUntilItIsDiscarded) {
  settings.persistent_bandwidth = mib;
  const std::vector large{tensor_of("all", 9, 16 * mib)};
  ASSERT_OK(join(0)->put({.name = "large", .kept = true}, large));
  lose(0);
  const auto outsider = join(9, /*joins=*/false);
  EXPECT_THAT(outcome_of(outsider->wait()), HasSubstr("cannot flush model \"large\""));
  EXPECT_THAT(outcome_of(outsider->stop()), HasSubstr("no node has flushed it"));
  ASSERT_OK(outsider->discard("large"));
  EXPECT_OK(outsider->wait());
  EXPECT_OK(outsider->stop());
}

TEST_F(Nodes, ACopyPassesOverANodeThatIsFullOfBetterModels) {
  settings.model_rank = Ranking{"loss"};
  settings.model_capacity = 2 * tensor_bytes;
  settings.redundancy = Scheme{1, 0};
  const auto full = join(1);
  ASSERT_OK(put(*full, 1, 1));
  settings.model_capacity = 8 * tensor_bytes;
  settings.redundancy.reset();
  const std::array roomy{join(0), join(2)};
  // Whatever the order round the ring, one of the two meets the full node first.
  for (const int at : {0, 1}) ASSERT_OK(put(*roomy.at(at), 2 + at, 5));
  ASSERT_OK(full->wait());
  for (const char* name : {"2", "3"}) EXPECT_EQ(full->find(name)->holders.size(), 2U);
}

TEST_F(Nodes, AModelWhoseCopyWaitsForAnotherNodeCanBeEvicted) {
  settings.model_capacity = 2 * tensor_bytes;
  settings.timeout = std::chrono::seconds(60);
  settings.peer_timeout = std::chrono::minutes(10);
  const auto here = join(0);
  const auto there = join(1);

  // A sender that stalls keeps everyone else out of node 1.
  const Site site = site_of(1);
  const Keeper keeper(site, *site.find_peer(*site.own_node(IfMissing::create)));
  const RegionData tensor = tensor_of("stalls", 0, kib);
  Manifest manifest({{std::string(default_cache)}, {.ranks = 1}});
  manifest.regions.push_back({.info = tensor.info, .chunk_count = 1});
  manifest.chunks.push_back(plain_chunk(kib, hash_bytes(tensor.view())));
  std::atomic<bool> is_stalled = false;
  std::latch released(1);
  auto stored = std::async(std::launch::async, [&] {
    return keeper.store({.name = "stalls"}, manifest, [&](std::size_t, Bytes&) -> Result<ByteView> {
      is_stalled = true;
      released.wait();
      return Error{ErrorKind::io, "it gives up"};
    });
  });
  while (!is_stalled) {
    ASSERT_EQ(stored.wait_for(std::chrono::milliseconds(1)), std::future_status::timeout)
        << outcome_of(stored.get());
  }

  EXPECT_OK(put(*here, 1));
  real_clock().sleep(std::chrono::milliseconds(200));  // For its copy to begin.
  EXPECT_OK(put(*here, 2));
  released.count_down();
  ASSERT_OK(here->wait());
  EXPECT_THAT(names_in(*here, "evicted"), ElementsAre("1"));
  EXPECT_EQ(here->find("2")->holders.size(), 2U);
}

TEST_F(Nodes, TrialsAtOnceEndWithTheBestDurable) {
  settings.model_rank = Ranking{"loss"};
  settings.model_keep = 3;
  settings.model_capacity = 7 * tensor_bytes;
  {
    std::vector<std::jthread> trials;
    trials.reserve(4);
    for (int trial = 0; trial < 4; ++trial) {
      trials.emplace_back([&, trial] {
        const auto cache = join(trial % 2);
        for (int seed = 24 + trial; seed >= 0; seed -= 4) EXPECT_OK(put(*cache, seed, seed));
        EXPECT_OK(cache->wait_for_own());
      });
    }
  }
  const auto cache = join(0);
  ASSERT_OK(cache->wait());
  EXPECT_THAT(names_in(*cache, "durable"), ElementsAre("0", "1", "2"));
  EXPECT_LE(tensors_on(0).size(), 7U);
  servers.clear();
  for (const int seed : {0, 1, 2}) EXPECT_EQ(get(*cache, seed), "ok");
}

TEST_F(Nodes, KeptModelsOutliveTheJournal) {
  ASSERT_OK(put(*join(0), 5));
  ASSERT_OK(join(0)->put({.name = "1", .parent = "5", .metrics = {{"loss", 0.1}}, .kept = true},
                         variant(1)));
  ASSERT_OK(join(0)->wait());
  lose(0);
  fs::remove_all(settings.persistent + "/models.models");
  const auto cache = join(0);
  EXPECT_EQ(get(*cache, 1), "ok");
  EXPECT_EQ(cache->list({.parent = "5"})->at(0).model.metrics.at("loss"), 0.1);
  EXPECT_EQ(cache->put({.name = "2"}, variant(2))->number, 3U);
}

TEST_F(Nodes, AServerEndsOnlyWhenNoNodeHasAUser) {
  settings.model_linger = {};
  auto here = join(0);
  auto there = join(1);
  ASSERT_OK(put(*here, 1));
  ASSERT_OK(here->wait());
  const auto ends = [&] { return servers[0]->should_end() || servers[0]->should_end(); };
  EXPECT_FALSE(ends());
  here.reset();
  EXPECT_FALSE(ends());
  there.reset();
  ASSERT_TRUE(ends());
  servers[0]->finish();
  EXPECT_FALSE(fs::exists(site_of(0).racks().front().path));
}

}  // namespace
}  // namespace perdure::models
