#include "storage/store/standing.hpp"

#include <gmock/gmock.h>

namespace perdure {
namespace {

constexpr WriteId noted_write{{1, 2}, 3, 4, 5};

/// Of a restore on another machine.
StandingNote far_restore(std::uint32_t tries, std::uint64_t expires, std::uint32_t epoch = 0) {
  return {noted_write, epoch, tries, {this_process().machine + 1, 7}, random_id(), expires};
}

Standing standing_at(std::int64_t seconds, const std::vector<StandingNote>& notes) {
  return standing_of(notes, WallTime(std::chrono::seconds(seconds)));
}

TEST(Standing, ARestoreElsewhereFailsOnlyWhenItsNoteExpires) {
  const std::vector<StandingNote> notes{far_restore(2, 50), far_restore(3, 100)};
  EXPECT_EQ(standing_at(99, notes).failures, 2U);
  EXPECT_TRUE(standing_at(100, notes).is_passed_over());
}

TEST(Standing, RestoresThatDieSideBySideCountOnce) {
  EXPECT_EQ(standing_at(100, {far_restore(1, 1), far_restore(1, 2), far_restore(1, 3)}).failures,
            1U);
}

TEST(Standing, ALaterEpochOutranksWhatAnAbsentNodeRemembers) {
  const Standing rejected = Standing{}.rejected();
  const StandingNote rejection{noted_write, rejected.epoch};
  const StandingNote acceptance{noted_write, rejected.accepted().epoch};
  EXPECT_TRUE(standing_at(100, {rejection}).is_passed_over());
  EXPECT_FALSE(standing_at(100, {far_restore(3, 1), acceptance, rejection}).is_passed_over());
  EXPECT_GT(rejected, Standing{}.accepted());
}

TEST(Standing, NotesHaveOneSpelling) {
  const auto name_of_note = [](const StandingNote& note) {
    return standing_key({"s"}, note).substr(series_folder({"s"}).size() + 1);
  };
  for (const StandingNote& note : {far_restore(2, 50, 4), {noted_write, 3}, {noted_write, 4}}) {
    EXPECT_EQ(parse_standing(name_of_note(note)), note);
    EXPECT_EQ(parse_standing(name_of_note(note) + "~"), std::nullopt);
  }
  EXPECT_EQ(parse_standing(to_string(noted_write) + ".e2.rejected"), std::nullopt);
}

}  // namespace
}  // namespace perdure
