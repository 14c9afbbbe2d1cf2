#include <gmock/gmock.h>

#include <cfenv>
#include <cmath>
#include <numeric>

#include "analysis/compare/particles.hpp"
#include "analysis/compare/shard_check.hpp"
#include "made_history.hpp"
#include "storage/store/prints.hpp"
#include "support/sandbox.hpp"
#include "support/thread_group.hpp"

namespace perdure::analysis {
namespace {

using enum ElementType;
using testing::ElementsAre;
using testing::HasSubstr;

class Compare : public testing::Test {
 protected:
  static constexpr Tolerance tolerance{.atol = 1e-5};

  /// A smooth field, with noise of up to that part of the tolerance.
  static std::vector<double> wave(double noise) {
    std::mt19937_64 random(3);
    std::vector<double> values(cells_in(shape()));
    for (std::size_t at = 0; at < values.size(); ++at) {
      values[at] = std::sin(static_cast<double>(at)) +
                   noise * tolerance.atol * static_cast<double>(random() % 100) / 100;
    }
    return values;
  }
  static Extents shape() { return {400, 500}; }

  RegionFindings only_region(const CompareOptions& options) {
    return findings_of(a, b, options).at(0);
  }

  MadeHistory a;
  MadeHistory b;
};

TEST_F(Compare, NoiseIsDecidedWithoutDataHoweverTheRunsAreCut) {
  for (const Tolerance asked : {tolerance, Tolerance{1e-5, 1e-5}}) {
    for (const std::uint32_t ranks : {3, 4}) {
      a = b = MadeHistory();
      a.printed_at = b.printed_at = asked;
      a.scatter(float64, shape(), bytes_from(wave(0)), 4, 1);
      b.scatter(float64, shape(), bytes_from(wave(0.02)), ranks, 1);
      EXPECT_EQ(only_region({.tolerance = asked, .quick = true}).verdict, Verdict::same);
      EXPECT_EQ(*a.data_read, 0U);
    }
  }
}

TEST_F(Compare, OneFarValueIsProvedWithoutDataAmongMaskedOnes) {
  a.printed_at = b.printed_at = tolerance;
  a.has_data = b.has_data = false;
  std::vector<double> one = wave(0);
  std::vector<double> other = wave(0.02);
  one[7] = other[7] = 9.97e36;
  one[9] = other[9] = NAN;
  a.scatter(float64, shape(), bytes_from(one), 4, 1);
  for (const double last : {other.back(), 3.0, 1e305, double{NAN}}) {
    const Verdict expected = last == other.back() ? Verdict::same : Verdict::different;
    other.back() = last;
    b.snapshot = {};
    b.scatter(float64, shape(), bytes_from(other), 3, 2);
    EXPECT_EQ(only_region({.tolerance = tolerance}).verdict, expected) << last;
  }
}

TEST_F(Compare, TellsWhereAndHowFarValuesDiffer) {
  std::vector<double> other = wave(0);
  other[10 * 500 + 20] += 0.5;
  other[399 * 500 + 499] -= 0.25;
  a.scatter(float64, shape(), bytes_from(wave(0)), 4, 1);
  b.scatter(float64, shape(), bytes_from(other), 6, 2);
  const RegionFindings found = only_region({.tolerance = tolerance});
  EXPECT_EQ(found.differing, 2U);
  EXPECT_NEAR(found.max_abs, 0.5, 1e-12);
  ASSERT_EQ(found.samples.size(), 2U);
  std::set<std::uint32_t> ranks;
  for (const Sample& sample : found.samples) {
    const std::uint64_t index = sample.cell[0] * 500 + sample.cell[1];
    EXPECT_EQ(std::stod(sample.a), wave(0)[index]);
    EXPECT_EQ(std::stod(sample.b), other[index]);
    EXPECT_TRUE(
        boxes_meet(box_of(a.snapshot.shards[sample.rank].parts[0].info), {sample.cell, {1, 1}}));
    const DifferenceMap& map = found.map;
    EXPECT_EQ(map.counts.at(sample.cell[0] / map.row_step * map.columns +
                            sample.cell[1] / map.column_step),
              1U);
    ranks.insert(sample.rank);
  }
  EXPECT_EQ(found.ranks, ranks);
}

TEST_F(Compare, IntegersAreExactAndDoNotWrap) {
  for (const bool has_data : {true, false}) {
    a = b = MadeHistory();
    a.has_data = b.has_data = has_data;
    a.printed_at = b.printed_at = Tolerance{10};
    a.add<std::int64_t>(0, "large", int64, {(1L << 60) + 1});
    b.add<std::int64_t>(0, "large", int64, {1L << 60});
    a.add<std::int64_t>(0, "signs", int64, {-1});
    b.add<std::uint64_t>(0, "signs", uint64, {UINT64_MAX});
    a.add<std::int8_t>(0, "widths", int8, {-5, 7});
    b.add<std::int32_t>(0, "widths", int32, {-5, 7});
    const auto found = findings_of(a, b, {.tolerance = {10}});
    EXPECT_EQ(found.at(0).verdict, Verdict::different);
    EXPECT_EQ(found.at(1).verdict, Verdict::different);
    EXPECT_EQ(found.at(2).verdict, Verdict::same);
    EXPECT_EQ(found.at(0).max_abs, has_data ? 1 : 0);
    EXPECT_EQ(found.at(1).max_abs, has_data ? 0x1p64 : 0);
  }
}

TEST_F(Compare, WhatCannotBeComparedIsNeverTheSame) {
  a.add<double>(0, "lone", float64, {});
  a.add<double>(0, "shape", float64, {0, 0});
  b.add<double>(0, "shape", float64, {0});
  a.add<double>(0, "type", float64, {0});
  b.add<std::int64_t>(0, "type", int64, {0});
  std::vector<std::string> reasons;
  for (const RegionFindings& found : findings_of(a, b, {})) {
    EXPECT_EQ(found.verdict, Verdict::different);
    reasons.push_back(found.reason);
  }
  EXPECT_THAT(reasons, ElementsAre("only in A", "float64[2] in A, but float64[1] in B",
                                   "float64[1] in A, but int64[1] in B"));
}

TEST_F(Compare, ARegionThatAllRanksHaveAlikeComparesAcrossRankCounts) {
  for (std::uint32_t rank = 0; rank < 3; ++rank) {
    a.add<int>(rank, "own", int32, {static_cast<int>(rank)});
    a.add<int>(rank, "step", int32, {40});
    if (rank == 2) continue;
    b.add<int>(rank, "own", int32, {static_cast<int>(rank)});
    b.add<int>(rank, "step", int32, {40});
  }
  const auto found = findings_of(a, b, {});
  EXPECT_EQ(found.at(0).reason, "one on each of 3 ranks in A, but one on each of 2 ranks in B");
  EXPECT_EQ(found.at(1).verdict, Verdict::same);
}

TEST_F(Compare, AReplicatedRegionIsComparedWithEachRanksOwn) {
  for (const std::string name : {"alike", "apart"}) {
    a.add<int>(0, name, int32, {7}, Distribution::replicated);
    b.add<int>(0, name, int32, {7});
    b.add<int>(1, name, int32, {name == "alike" ? 7 : 9});
  }
  a.snapshot.ranks = 2;
  for (const auto& found : {findings_of(a, b, {}), findings_of(b, a, {})}) {
    EXPECT_EQ(found.at(0).verdict, Verdict::same);
    EXPECT_EQ(found.at(1).max_abs, 2);
    EXPECT_THAT(found.at(1).ranks, ElementsAre(1));
  }
}

TEST_F(Compare, ARegionThatOnlyRankZeroCallsReplicatedIsComparedOnEveryRank) {
  a.add<int>(0, "x", int32, {7}, Distribution::replicated);
  b.add<int>(0, "x", int32, {7}, Distribution::replicated);
  a.add<int>(1, "x", int32, {8});
  b.add<int>(1, "x", int32, {9});
  const RegionFindings found = only_region({});
  EXPECT_EQ(found.verdict, Verdict::different);
  EXPECT_THAT(found.ranks, ElementsAre(1));
}

TEST_F(Compare, AQuickExactComparisonClaimsNoMoreThanTheTrueDistance) {
  a.printed_at = b.printed_at = tolerance;
  const double edge = Grid::fitting(tolerance).width / 2;
  a.add<double>(0, "x", float64, {edge - 1e-12});
  b.add<double>(0, "x", float64, {edge + 1e-12});
  const RegionFindings found = only_region({.quick = true});
  EXPECT_EQ(found.verdict, Verdict::different);
  EXPECT_LE(found.max_abs, 3e-12);
}

TEST_F(Compare, FingerprintsIgnoreTheThreadsRoundingAndTraps) {
  std::vector<double> values = wave(0);
  values[3] = NAN;
  values[4] = 1e305;
  a.printed_at = b.printed_at = tolerance;
  a.add(0, "u", float64, values);
  std::fesetround(FE_UPWARD);
  feenableexcept(FE_INVALID | FE_OVERFLOW);
  b.add(0, "u", float64, values);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetenv(FE_DFL_ENV);
  EXPECT_TRUE(*a.snapshot.shards[0].parts[0].pieces->print(0) ==
              *b.snapshot.shards[0].parts[0].pieces->print(0));
}

TEST_F(Compare, ProcessesThatShareTheWorkAllGetTheWholeAnswer) {
  a.scatter(float64, shape(), bytes_from(wave(0)), 4, 1);
  b.scatter(float64, shape(), bytes_from(wave(1.1)), 4, 1);
  const RegionFindings alone = only_region({.tolerance = tolerance});
  const std::uint64_t read_alone = a.data_read->exchange(0);
  ASSERT_GT(alone.differing, 1000U);
  run_ranks(3, [&](std::unique_ptr<Group> group) {
    const RegionFindings shared = only_region({.tolerance = tolerance, .group = group.get()});
    EXPECT_EQ(shared.differing, alone.differing);
    EXPECT_EQ(shared.max_rel, alone.max_rel);
    EXPECT_EQ(shared.map.counts, alone.map.counts);
    EXPECT_EQ(shared.samples.at(7).cell, alone.samples.at(7).cell);
  });
  EXPECT_EQ(*a.data_read, read_alone);
}

TEST_F(Compare, ProcessesThatFoundFingerprintsOfDifferentTolerancesGiveNoVerdict) {
  run_ranks(2, [&](std::unique_ptr<Group> group) {
    MadeHistory one;
    MadeHistory other;
    one.has_data = other.has_data = false;
    one.printed_at = other.printed_at = group->rank() == 0 ? tolerance : Tolerance{.atol = 1e-7};
    one.scatter(float64, shape(), bytes_from(wave(0)), 4, 1);
    other.scatter(float64, shape(), bytes_from(wave(0)), 3, 1);
    EXPECT_THAT(outcome_of(compare_histories(one, {}, other, {},
                                             {.tolerance = tolerance, .group = group.get()})),
                HasSubstr("don't see the same"));
  });
}

/// Replaces a rank's file of fingerprints, as `perdure fingerprint` does.
Status put_prints(const Store& store, const ShardId& shard, double atol, ElementType type) {
  const std::vector<double> values{1, 2, 3};
  PERDURE_ASSIGN(auto file,
                 store.tier(Role::persistent)
                     .begin_put(prints_key(shard.series, shard.write, {shard.rank}), {}));
  const auto writer = PrintWriter::begin(std::move(file), {.atol = atol}, 1);
  const auto read = [&](std::size_t /*region*/, std::uint64_t /*piece*/, Bytes& /*buffer*/) {
    return Result<PrintSource::Piece>(PrintSource::Piece{std::as_bytes(std::span(values))});
  };
  PERDURE_TRY(writer->add({shard, {{"x", RegionKind::array, type, 8, {values.size()}}}, read}));
  return status_of(writer->finish());
}

TEST(StoredPrints, ThatAreTakenAnewWhileTheyAreClosedAreNotMixedWithTheOld) {
  const Sandbox sandbox;
  const auto store = std::make_shared<const Store>(StoreAddress{.persistent = sandbox.memory()});
  const Series series{"s"};
  const WriteId write{{1, 2}, 0, 1, 70};
  for (std::uint32_t rank = 0; rank < write.ranks; ++rank) {
    ASSERT_OK(put_prints(*store, {series, write, rank}, 1e-6, float64));
  }
  const auto history = history_of(store, {});
  const Result<Snapshot> snapshot = history->open(series, 1);
  ASSERT_OK(snapshot);
  const auto outcome_after = [&](std::uint32_t rank, double atol, ElementType type) {
    EXPECT_OK(put_prints(*store, {series, write, rank}, atol, type));
    return outcome_of(snapshot->shards.at(rank).parts.at(0).pieces->print(0));
  };
  EXPECT_EQ(outcome_after(0, 1e-6, float64), "ok");
  EXPECT_THAT(outcome_after(1, 1e-2, float64), HasSubstr("taken anew"));
  EXPECT_THAT(outcome_after(2, 1e-6, int64), HasSubstr("taken anew"));
}

class Particles : public Compare {
 protected:
  /// Deals particles out to ranks at random. Particle `id` is at (id, 2 * id, 3 * id).
  static void deal(MadeHistory& history, std::vector<int> ids, std::uint32_t ranks,
                   int moved = -1) {
    std::mt19937_64 random(ranks);
    std::ranges::shuffle(ids, random);
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      const std::size_t count = rank + 1 == ranks ? ids.size() : random() % ids.size();
      const std::vector<int> own(ids.end() - static_cast<std::ptrdiff_t>(count), ids.end());
      ids.resize(ids.size() - count);
      std::vector<double> places;
      for (const int id : own)
        places.insert(places.end(), {1.0 * id, 2.0 * id + (id == moved ? 0.5 : 0), 3.0 * id});
      history.add(rank, "id", int32, own);
      history.add(rank, "x", float64, places);
    }
  }

  static std::vector<int> ids_below(int count) {
    std::vector<int> ids(count);
    std::iota(ids.begin(), ids.end(), 0);
    return ids;
  }

  const CompareOptions by_id{.ids = {"id"}};
};

TEST_F(Particles, AreMatchedByIdOnWhicheverRankTheyAre) {
  deal(a, ids_below(1000), 3);
  deal(b, ids_below(1000), 2, 77);
  const auto found = findings_of(a, b, by_id);
  EXPECT_EQ(found.at(0).verdict, Verdict::same);
  EXPECT_EQ(found.at(1).differing, 1U);
  EXPECT_THAT(found.at(1).samples.at(0).cell, ElementsAre(77, 1));
  EXPECT_EQ(found.at(1).samples.at(0).b, "154.5");
}

TEST_F(Particles, ThatDoNotFitInMemoryGoThroughAFile) {
  deal(a, ids_below(200'000), 3);
  deal(b, ids_below(200'001), 2, 77);
  const auto in_a = *join(a.snapshot, {.ids = {"id"}});
  const auto in_b = *join(b.snapshot, {.ids = {"id"}});
  const std::vector<RegionSides> sides{{{in_a.data()}, {in_b.data()}}, {{&in_a[1]}, {&in_b[1]}}};
  const auto found = compare_particles(sides, {}, Team(nullptr), 16 * kib);
  ASSERT_OK(found);
  EXPECT_EQ(found->at(0).reason, "1 particle is on one side only");
  EXPECT_EQ(found->at(0).samples.at(0).b, "200000");
  EXPECT_EQ(found->at(1).differing, 1U);
}

TEST_F(Particles, WithOneIdTwiceAreRefused) {
  deal(a, {1, 2, 2, 3}, 1);
  deal(b, {1, 2, 3, 4}, 1);
  EXPECT_THAT(outcome_of(compare_histories(a, {}, b, {}, by_id)),
              HasSubstr("A has the id 2 twice"));
}

TEST_F(Particles, WhoseIdsAreAScalarAreRefused) {
  a.add(0, {.name = "id", .type = int32, .element_size = 4}, bytes_from(std::vector{5}));
  EXPECT_THAT(outcome_of(compare_histories(a, {}, a, {}, by_id)),
              HasSubstr("one integer for each particle"));
}

TEST_F(Particles, ThatAllHaveOneIdAreRefusedBeforeAllAreRead) {
  const std::vector<int> ids(1'000'000, 5);
  a.add(0, "id", int32, ids);
  const auto fields = *join(a.snapshot, {.ids = {"id"}});
  const std::vector<RegionSides> sides{{{fields.data()}, {fields.data()}}};
  EXPECT_THAT(outcome_of(compare_particles(sides, {}, Team(nullptr), mib)), HasSubstr("5 twice"));
  EXPECT_LT(*a.data_read, ids.size() * sizeof(int));
}

TEST_F(Particles, InAnotherOrderAreUndecidedWithoutData) {
  a.has_data = false;
  a.printed_at = Tolerance{};
  deal(a, ids_below(100), 3);
  deal(b, ids_below(100), 2);
  EXPECT_EQ(findings_of(a, b, by_id).at(1).verdict, Verdict::undecided);
  b.snapshot = {};
  deal(b, ids_below(100), 3);
  EXPECT_EQ(findings_of(a, b, by_id).at(1).verdict, Verdict::same);
}

TEST_F(Compare, ARunningJobIsNotCalledDifferentForHavingAnotherLayout) {
  const auto verdict = [&] {
    std::vector<Bytes> examined;
    for (const ShardParts& shard : a.snapshot.shards)
      examined.push_back(*examine_shard(shard, 2, b.snapshot, {}));
    return conclude_shards(examined, b.snapshot, {})->verdict;
  };
  a.add<double>(0, "x", float64, {1});
  a.add<double>(1, "x", float64, {2});
  b.add<double>(0, "x", float64, {1, 2});
  EXPECT_EQ(verdict(), Verdict::undecided);

  a = b = MadeHistory();
  a.add<double>(0, "x", float64, {1}, Distribution::replicated);
  a.snapshot.shards.push_back({1});
  b.add<double>(0, "x", float64, {1});
  b.add<double>(1, "x", float64, {1});
  EXPECT_EQ(verdict(), Verdict::undecided);
}

TEST_F(Compare, ARunningJobIsNotCalledDifferentFromOtherRanksSharesThatAreAlike) {
  const auto verdict_on = [&](std::uint32_t ranks, std::size_t count) {
    a.snapshot = {};
    for (std::uint32_t rank = 0; rank < ranks; ++rank)
      a.add(rank, "x", float64, std::vector<double>(count));
    std::vector<Bytes> examined;
    for (const ShardParts& shard : a.snapshot.shards)
      examined.push_back(*examine_shard(shard, ranks, b.snapshot, {}));
    return conclude_shards(examined, b.snapshot, {})->verdict;
  };
  for (const std::uint32_t rank : {0, 1}) b.add(rank, "x", float64, std::vector<double>(3));
  EXPECT_EQ(verdict_on(3, 2), Verdict::undecided);
  EXPECT_EQ(verdict_on(1, 6), Verdict::undecided);
  EXPECT_EQ(verdict_on(1, 3), Verdict::same);
  EXPECT_EQ(verdict_on(2, 2), Verdict::different);
}

TEST_F(Compare, ARunningJobsListIsNotCalledDifferentForBeingSharedOutAnew) {
  const auto verdict_for = [&](const std::vector<std::vector<double>>& shares) {
    a.snapshot = {};
    for (std::uint32_t rank = 0; rank < 3; ++rank)
      a.add(rank, "x", float64, shares[rank], Distribution::list);
    std::vector<Bytes> examined;
    for (const ShardParts& shard : a.snapshot.shards)
      examined.push_back(*examine_shard(shard, 3, b.snapshot, {}));
    return conclude_shards(examined, b.snapshot, {})->verdict;
  };
  b.add<double>(0, "x", float64, {1, 2}, Distribution::list);
  b.add<double>(1, "x", float64, {3}, Distribution::list);
  b.add<double>(2, "x", float64, {4}, Distribution::list);
  EXPECT_EQ(verdict_for({{1, 2}, {3}, {4}}), Verdict::same);
  EXPECT_EQ(verdict_for({{1, 2}, {5}, {4}}), Verdict::different);
  EXPECT_EQ(verdict_for({{1}, {2}, {3, 4}}), Verdict::undecided);
  EXPECT_EQ(verdict_for({{1}, {2}, {3}}), Verdict::different);
}

}  // namespace
}  // namespace perdure::analysis
