#include "storage/format/names.hpp"

#include <gtest/gtest.h>

namespace perdure {
namespace {

const WriteId write{{3, 0xabc}, 7, 40, 16};

std::string last_component(const std::string& key) { return key.substr(key.rfind('/') + 1); }

TEST(Names, AreSpelledAsTheFormatSays) {
  EXPECT_EQ(shard_key({{"heat"}, write, 2}, ShardFile::pack),
            "heat.series/g3-0000000000000abc-s7-v40-n16/2.pack");
  EXPECT_EQ(record_key({"heat", 5}, write, Record::commit),
            "5.owner/heat.series/g3-0000000000000abc-s7-v40-n16.commit");
}

TEST(Names, ParseBackToWhatMadeThem) {
  EXPECT_EQ(parse_write(to_string(write)), write);
  EXPECT_EQ(parse_record(last_component(record_key({"a"}, write, Record::pin)))->kind, Record::pin);
  EXPECT_EQ(parse_shard_file("12.slot")->rank, 12U);
  EXPECT_EQ(parse_event_log(event_log_name(write.attempt, 4) + ".1"), write.attempt);
  EXPECT_EQ(parse_transient(transient_name({9, 8}, 7, spare_suffix), spare_suffix),
            (ProcessId{9, 8}));
  for (const auto sequence : {std::optional<std::uint64_t>(), std::optional<std::uint64_t>(0)}) {
    const HoldName hold{write.attempt, sequence, {UINT64_MAX, 77}, 5, 1800000000};
    EXPECT_EQ(parse_hold(last_component(hold_key({"a"}, hold))), hold);
  }
}

TEST(Names, ThatWeDidNotMakeAreNeverTakenForOurs) {
  for (const char* name : {"", "g3", "g03-0000000000000abc-s7-v40-n16", "g3-abc-s7-v40-n16",
                           "g3-0000000000000abc-s7-v40-n0", "g3-0000000000000abc-s7-v40-n16.bak",
                           "g3-0000000000000abc-s7-v99999999999999999999-n16", "t-0-3.dat"}) {
    EXPECT_FALSE(parse_write(name)) << name;
  }
  for (const char* name : {"01.pack", ".pack", "-1.pack", "0.pack~", "4294967296.pack"}) {
    EXPECT_FALSE(parse_shard_file(name)) << name;
  }
  EXPECT_FALSE(parse_owner_folder(".owner"));
}

TEST(Names, OfSeriesCannotLeaveTheStore) {
  for (const char* name : {"", "a/b", "../a", "a b", "a:1"}) {
    EXPECT_TRUE(check_series_name(name).is(ErrorKind::invalid_argument)) << name;
  }
  EXPECT_FALSE(check_series_name(std::string(128, 'a')).ok());
  EXPECT_TRUE(check_series_name("..").ok());
  EXPECT_EQ(series_folder({".."}), "...series");
  EXPECT_FALSE(is_pack_reference("../0.pack"));
  EXPECT_FALSE(is_pack_reference(to_string(write) + "/../0.pack"));
}

TEST(Names, OfSeriesMayCarryAnOwner) {
  EXPECT_EQ(*parse_series("heat:7"), (Series{"heat", 7}));
  EXPECT_EQ(*parse_series("heat"), (Series{"heat"}));
  EXPECT_FALSE(parse_series("heat:").ok());
  EXPECT_FALSE(parse_series("heat:x").ok());
}

TEST(Names, OfAggregatedPacksSayWhichRanksTheyHave) {
  const std::vector<std::pair<std::vector<std::uint32_t>, std::string>> cases{
      {{5}, "5.pack"},
      {{0, 1}, "0-1.pack"},
      {{0, 4, 8, 12}, "0-12x4.pack"},
      {{1, 7}, "1_7.pack"},
      {{0, 1, 2, 3, 8, 10, 11}, "0-3_8_10-11.pack"}};
  for (const auto& [ranks, name] : cases) {
    EXPECT_EQ(to_string(aggregate(ranks).at(0)), name);
    EXPECT_EQ(parse_shard_file(name).value_or(ShardFileName{}).ranks(), ranks);
  }
  for (const char* name : {"0_1.pack", "3-1.pack", "0-4x0.pack", "0-5x2.pack", "0-1.part",
                           "0-.pack", "0-4294967295.pack", "1_1.pack"}) {
    EXPECT_FALSE(parse_shard_file(name)) << name;
  }
}

TEST(Names, SplitScatteredRanksOverPacksWhoseNamesFit) {
  std::vector<std::uint32_t> ranks;
  for (std::uint32_t index = 0; index < 300; ++index) ranks.push_back(index * index * 7);
  std::vector<std::uint32_t> found;
  for (const ShardFileName& file : aggregate(ranks)) {
    EXPECT_LE(to_string(file).size(), 120U);
    EXPECT_EQ(parse_shard_file(to_string(file)), file);
    for (const std::uint32_t rank : file.ranks()) found.push_back(rank);
  }
  EXPECT_EQ(found, ranks);
}

TEST(WriteOrder, FollowsTheWritingAndNotTheVersionNumber) {
  EXPECT_LT((WriteId{{1, 9}, 99, 100, 1}), (WriteId{{2, 1}, 0, 41, 1}));
  EXPECT_LT((WriteId{{2, 1}, 0, 100, 1}), (WriteId{{2, 1}, 1, 41, 1}));
}

}  // namespace
}  // namespace perdure
