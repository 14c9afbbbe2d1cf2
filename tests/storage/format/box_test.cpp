#include "storage/format/box.hpp"

#include <gmock/gmock.h>

#include <set>

#include "storage/format/global_array.hpp"
#include "support/decomposition.hpp"
#include "support/sandbox.hpp"

namespace perdure {
namespace {

constexpr std::uint64_t stale_ghost = UINT64_MAX;
constexpr std::uint64_t never_written = UINT64_MAX - 1;

Extents random_shape(std::mt19937_64& random) {
  Extents shape(1 + up_to(random, 3));
  for (std::uint64_t& extent : shape) extent = 1 + up_to(random, 5);
  return shape;
}

/// Adds 1 for each cell of the box.
void count_cells(const Box& box, const Extents& global, std::vector<int>& counts) {
  std::mt19937_64 unused;
  const auto count = [&](std::uint64_t cell) { return ++counts[cell]; };
  (void)elements_of(region_around(box, global, unused, 0), count, 0);
}

std::uint64_t position_of(const Extents& cell, const Extents& global) {
  std::uint64_t position = 0;
  for (std::size_t axis = 0; axis < cell.size(); ++axis) {
    position = position * global[axis] + cell[axis];
  }
  return position;
}

TEST(Overlap, CopiesTheCommonCellsFromExactlyTheChunksThatHaveThem) {
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const Extents global = random_shape(random);
    const auto any_region = [&] {
      const Box box = random_boxes(random, global, 1 + up_to(random, 2)).front();
      return region_around(box, global, random, up_to(random, 2));
    };
    const RegionInfo from = any_region();
    const RegionInfo to = any_region();
    const auto source = elements_of(from, std::identity(), stale_ghost);
    const auto wanted = elements_of(to, std::identity(), never_written);
    const std::set<std::uint64_t> had(source.begin(), source.end());
    const std::set<std::uint64_t> needed(wanted.begin(), wanted.end());

    // Not a multiple of the element's size, so that chunks end inside elements.
    const std::uint64_t chunk_size = 1 + up_to(random, 100);
    const ByteView bytes = std::as_bytes(std::span(source));
    std::set<std::size_t> chunks;
    for (std::size_t byte = 0; byte < bytes.size(); ++byte) {
      if (needed.contains(source[byte / 8])) chunks.insert(byte / chunk_size);
    }
    const Overlap overlap(from, to);
    ASSERT_THAT(overlap.chunks(chunk_size), testing::ElementsAreArray(chunks));

    std::vector<std::uint64_t> target(wanted.size(), never_written);
    for (const std::size_t chunk : chunks) {
      const ByteView rest = bytes.subspan(chunk * chunk_size);
      overlap.copy(chunk * chunk_size, rest.first(std::min(rest.size(), chunk_size)),
                   reinterpret_cast<std::byte*>(target.data()));
    }
    const auto if_had = [&](std::uint64_t cell) {
      return had.contains(cell) ? cell : never_written;
    };
    ASSERT_EQ(target, elements_of(to, if_had, never_written));
  }
}

TEST(BoxIndex, FindsTheGapsAndOverlapsThatCountingEachCellFinds) {
  std::array<int, 3> seen{};
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const Extents global = random_shape(random);
    std::vector<Box> boxes = random_boxes(random, global, 1 + up_to(random, 12));
    if (seed % 3 != 0) boxes.back() = random_boxes(random, global, 5).front();
    std::vector<int> counts(position_of(global, global));
    for (const Box& box : boxes) count_cells(box, global, counts);
    std::vector<int> all(counts.size());
    count_cells({Extents(global.size()), global}, global, all);

    const BoxIndex index(boxes);
    const auto clash = index.find_overlap();
    ASSERT_EQ(clash.has_value(), std::ranges::max(counts) > 1);
    const auto gap = clash ? std::nullopt : index.find_gap(global);
    ++seen[clash ? 0 : gap ? 1 : 2];
    if (clash) {
      ASSERT_GT(counts[position_of(clash->cell, global)], 1);
      ASSERT_TRUE(boxes_meet(boxes[clash->one], boxes[clash->other]));
    } else if (gap) {
      ASSERT_EQ(counts[position_of(*gap, global)], 0);
    } else {
      ASSERT_EQ(counts, all);
    }
  }
  EXPECT_THAT(seen, testing::Each(testing::Gt(50)));
}

TEST(BoxIndex, FindsAGapInAnArrayTooLargeToCount) {
  const Extents global(8, std::uint64_t{1} << 40);
  EXPECT_EQ(BoxIndex({{Extents(8), Extents(8, 1)}}).find_gap(global),
            (Extents{0, 0, 0, 0, 0, 0, 0, 1}));
}

TEST(GlobalArray, JoinsListsInOrderAndRefusesUnlikeItems) {
  const auto part = [](std::uint32_t rank, Extents shape) {
    return GlobalArray::Part{rank,
                             {"p", RegionKind::array, ElementType::int8, 1, std::move(shape)}};
  };
  const auto list = GlobalArray::of_lists({part(0, {2, 3}), part(1, {0, 3}), part(4, {5, 3})});
  ASSERT_OK(list);
  EXPECT_EQ(list->shape(), (Extents{7, 3}));
  EXPECT_EQ(list->parts()[2].info.offset, (Extents{2, 0}));
  EXPECT_EQ(list->parts_in({{1, 0}, {2, 3}}).size(), 2U);
  EXPECT_EQ(outcome_of(GlobalArray::of_lists({part(0, {2, 3}), part(1, {2, 4})})),
            "rank 0 has int8[2, 3], but rank 1 has int8[2, 4]");
}

TEST(RegionInfo, GhostsAndDistributionsSurviveEncoding) {
  const RegionInfo plain{"r", RegionKind::array, ElementType::int8, 1, {4, 5}};
  std::vector<RegionInfo> regions(3, plain);
  regions[0].distribution = Distribution::replicated;
  regions[1].distribution = Distribution::list;
  std::mt19937_64 random(1);
  regions[2] = region_around({{1, 2}, {3, 4}}, {9, 9}, random, 3);
  for (const RegionInfo& region : regions) {
    Encoder out;
    encode(out, region);
    Decoder in(out.bytes());
    EXPECT_EQ(decode_region_info(in, "").value_or(plain), region);
    EXPECT_TRUE(in.finished());
  }
}

}  // namespace
}  // namespace perdure
