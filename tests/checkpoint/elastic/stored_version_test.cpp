#include "checkpoint/elastic/stored_version.hpp"

#include <numeric>

#include "checkpoint/client/session_fixture.hpp"
#include "checkpoint/elastic/read_counter.hpp"
#include "storage/store/summary.hpp"
#include "support/decomposition.hpp"
#include "support/watched_file_system.hpp"

namespace perdure {
namespace {

using Elements = std::vector<std::uint64_t>;
using Layouts = std::vector<RegionInfo>;

constexpr std::uint64_t stale = 0xdead;
constexpr std::uint64_t untouched = 0xbeef;
constexpr std::uint64_t cells_per_chunk = default_chunk_size / 8;

/// Jobs whose ranks are threads, with one region each, whose cells follow from their position.
class Elastic : public SessionTest {
 protected:
  Elastic() {
    settings.compression = Compression::off;
    environment.files = &unsynced_;
  }

  static Elements contents(const RegionInfo& region, std::uint64_t version, std::uint64_t ghost) {
    const auto of_cell = [&](std::uint64_t cell) {
      return (cell + 1) * 0x9e3779b97f4a7c15 + version;
    };
    return elements_of(region, of_cell, ghost);
  }

  /// Bands of one dimension, of those lengths.
  static Layouts bands(const Extents& lengths, std::uint64_t unit) {
    const std::uint64_t total = std::accumulate(lengths.begin(), lengths.end(), std::uint64_t{0});
    Layouts layouts;
    std::uint64_t first = 0;
    for (const std::uint64_t length : lengths) {
      layouts.push_back({"u",
                         RegionKind::array,
                         ElementType::uint64,
                         8,
                         {length * unit},
                         {total * unit},
                         {first * unit}});
      first += length;
    }
    return layouts;
  }

  static void save_elements(Session& session, const RegionInfo& info, const Elements& elements,
                            std::uint64_t version) {
    const RegionData region{std::make_shared<const RegionInfo>(info),
                            reinterpret_cast<const std::byte*>(elements.data())};
    EXPECT_OK(session.checkpoint("s", version, {&region, 1}));
  }

  void write(const Layouts& layouts, std::uint64_t version) {
    run_ranks(layouts.size(), [&](std::unique_ptr<Group> group) {
      const RegionInfo& mine = layouts[group->rank()];
      const auto session = open(std::move(group));
      save_elements(*session, mine, contents(mine, version, stale), version);
      EXPECT_OK(session->close());
    });
  }

  /// "version N" after checking every element, or the error after checking that none has changed.
  static std::string restore_into(Session& session, const RegionInfo& info, Elements& elements) {
    elements.assign(info.size_bytes() / 8, untouched);
    std::optional<StoredVersion> version;
    std::unique_ptr<Transfer> transfer;
    const auto found = session.search(
        {.series = {"s"}, .any_rank_count = true}, [&](const Candidate& candidate) -> Status {
          version.emplace(session.store(), session.group(), candidate);
          PERDURE_ASSIGN(transfer, version->prepare({{std::make_shared<const RegionInfo>(info)}}));
          return {};
        });
    EXPECT_TRUE(elements == Elements(elements.size(), untouched));
    if (!found.value_or(false)) return found.ok() ? "none" : found.error().message;
    session.note_found({"s"}, version->write(), version->shards().own());
    auto* const buffer = reinterpret_cast<std::byte*>(elements.data());
    EXPECT_OK(transfer->fill({&buffer, 1}));
    EXPECT_TRUE(elements == contents(info, version->write().version, untouched))
        << describe_layout(info);
    return fmt::format("version {}", version->write().version);
  }

  /// What a job with those layouts restores, which must be the same on all ranks.
  std::string restart(const Layouts& layouts, std::span<ReadCounter> counters = {}) {
    std::vector<std::string> answers(layouts.size());
    run_ranks(layouts.size(), [&](std::unique_ptr<Group> group) {
      const std::uint32_t rank = group->rank();
      const Environment mine = counters.empty() ? environment : Environment{&counters[rank]};
      const auto session =
          Session::open({LoadedSettings{settings}, std::move(group), {}, {}, mine});
      ASSERT_OK(session);
      Elements elements;
      answers[rank] = restore_into(**session, layouts[rank], elements);
      EXPECT_OK((*session)->close());
    });
    EXPECT_THAT(answers, testing::Each(answers[0]));
    return answers[0];
  }

  /// For each rank, the packs that it opens and the whole chunks that it reads from each.
  std::vector<std::string> reads_of(const Layouts& layouts) {
    std::vector<ReadCounter> counters(layouts.size());
    EXPECT_EQ(restart(layouts, counters), "version 1");
    std::vector<std::string> reads;
    for (const ReadCounter& counter : counters) {
      std::string& text = reads.emplace_back();
      for (const auto& [pack, bytes] : counter.bytes()) {
        text += fmt::format("{}:{} ", pack, bytes / default_chunk_size);
      }
    }
    return reads;
  }

  static Layouts random_layouts(std::mt19937_64& random, const Extents& global, std::size_t ranks) {
    const std::uint64_t most_ghosts = up_to(random, 2);
    Layouts layouts;
    for (const Box& box : random_boxes(random, global, ranks)) {
      layouts.push_back(region_around(box, global, random, most_ghosts));
    }
    return layouts;
  }

 private:
  WatchedFileSystem unsynced_;
};

TEST_F(Elastic, AnyDecompositionRestoresOntoAnyOtherAndLeavesItsGhostsAlone) {
  settings.max_versions = 1;
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    Extents global(1 + up_to(random, 4));
    for (std::uint64_t& extent : global) extent = 1 + up_to(random, 6);
    // Some are large enough for rows to cross from one chunk into the next.
    if (seed % 10 == 0) global = {37, 41, cells_per_chunk / 401};
    const Layouts written = random_layouts(random, global, 1 + up_to(random, 5));
    write(written, seed);
    const std::string expected = fmt::format("version {}", seed);
    ASSERT_EQ(restart(random_layouts(random, global, 1 + up_to(random, 5))), expected);
    ASSERT_EQ(restart(seed % 2 == 0 ? written : random_layouts(random, global, written.size())),
              expected);
  }
}

TEST_F(Elastic, OneRankReadsMoreShardsThanItKeepsOpen) {
  write(bands(Extents(40, 1), 3), 1);
  EXPECT_EQ(restart(bands({38, 2}, 3)), "version 1");
}

TEST_F(Elastic, ARankReadsEachChunkThatItNeedsOnceAndNoOther) {
  write(bands({8, 8}, cells_per_chunk / 2), 1);
  // Rank 0 and rank 1 are dealt a manifest each. Two ranks share a chunk where a half is odd.
  EXPECT_THAT(
      reads_of(bands({3, 2, 0, 5, 6}, cells_per_chunk / 2)),
      ElementsAre("0.pack:2 ", "0.pack:2 1.pack:0 ", "", "0.pack:2 1.pack:1 ", "1.pack:3 "));
  EXPECT_THAT(reads_of(bands({2, 14}, cells_per_chunk / 2)),
              ElementsAre("0.pack:1 ", "0.pack:3 1.pack:4 "));
}

TEST_F(Elastic, DamageThatOneRankMeetsSendsAllToTheVersionBefore) {
  write(bands({1, 1, 1, 1}, 1000), 1);
  write(bands({2, 2}, 1000), 2);
  flip_bit(file_of(settings.persistent, 2, "/1.pack"), 9000);
  EXPECT_EQ(restart(bands({1, 1, 2}, 1000)), "version 1");
  EXPECT_THAT(sandbox.take_log(), testing::Contains(HasSubstr("falling back to version 1")));

  flip_bit(file_of(settings.persistent, 1, "/3.pack"), 5000);
  EXPECT_THAT(restart(bands({1, 1, 2}, 1000)), HasSubstr("no version of s can be restored"));
}

TEST_F(Elastic, AGapIsAnErrorThoughAnOlderVersionWouldFit) {
  write(bands({2, 2}, 10), 1);
  Layouts holed = bands({2, 2}, 10);
  holed[0].shape = {19};
  write(holed, 2);
  EXPECT_THAT(restart(bands({1, 1, 2}, 10)),
              AllOf(HasSubstr("version 2 of s: region \"u\""), HasSubstr("gap at cell [19]")));
}

TEST_F(Elastic, ACheckpointAfterwardsReusesOnlyChunksThatAreTheSame) {
  settings.max_versions = 1;
  write(bands({2, 2}, cells_per_chunk), 1);
  const Layouts three = bands({1, 2, 1}, cells_per_chunk);
  run_ranks(3, [&](std::unique_ptr<Group> group) {
    const RegionInfo& mine = three[group->rank()];
    const auto session = open(std::move(group));
    Elements elements;
    EXPECT_EQ(restore_into(*session, mine, elements), "version 1");
    session->done_reading();
    save_elements(*session, mine, elements, 1);
    EXPECT_OK(session->close());
  });
  const Store stored = store();
  const auto catalogue = read_catalogue(stored, {"s"});
  ASSERT_EQ(catalogue->size(), 1U);
  EXPECT_EQ(summarise_write(stored, catalogue->back()).reused_bytes, 2 * default_chunk_size);
  EXPECT_EQ(restart(bands({4}, cells_per_chunk)), "version 1");
}

}  // namespace
}  // namespace perdure
