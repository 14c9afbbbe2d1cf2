// Tables in a real folder, with their threads.

#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "training/redo/sizes.hpp"
#include "training/tables/snapshot.hpp"
#include "training/tables/trainer.hpp"

namespace perdure::tables {
namespace {

namespace fs = std::filesystem;

class FolderTest : public ::testing::Test {
 protected:
  Result<std::unique_ptr<Group>> open(RedoOptions redo = {}) const {
    redo.log_bytes = least_log_bytes;
    return Group::open(folder, training_seed(), {redo});
  }
  void make(std::uint64_t batch) const { ASSERT_OK(train_to(*sure(open()), batch)); }

  /// What it holds, or why that is refused.
  std::string reopened(RedoOptions redo = {}) const {
    const auto group = open(redo);
    return group.ok() ? image_of(**group) : group.error().message;
  }

  Sandbox sandbox;
  const std::string folder = sandbox.memory() + "/run/emb";
};

TEST_F(FolderTest, ATableLargerThanItsCacheTrainsToTheSameBits) {
  const auto group =
      sure(Group::open(sandbox.disk(), training_seed(), {{2 * kib, least_log_bytes}}));
  ASSERT_OK(train_to(*group, 120));
  EXPECT_GT(group->statistics()->cache_misses, 500U);
  EXPECT_EQ(image_of(*group), expected_image(120));
  ASSERT_OK(group->wait());
  EXPECT_EQ(group->statistics()->safe_batch, 120U);
  EXPECT_GT(group->statistics()->compactions, 2U);
}

TEST_F(FolderTest, ASecondWriterIsRefusedAndAForkHoldsNothing) {
  auto first = sure(open());
  ASSERT_OK(train_to(*first, 3));
  EXPECT_EQ(first->wait().value_or(Level::none), Level::staged);
  EXPECT_THAT(reopened(), HasSubstr("another writer has it open"));
  const pid_t child = ::fork();
  if (child == 0) {
    const bool is_refused = train_batch(*first).is(ErrorKind::wrong_state);
    first.reset();
    ::_exit(is_refused ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_THAT(reopened(), HasSubstr("another writer has it open"));
  first.reset();
  EXPECT_EQ(reopened(), expected_image(3));
}

TEST_F(FolderTest, OnlyItsOwnTablesAndFolderWillDo) {
  EXPECT_TRUE(Group::open(folder, {}, {}).is(ErrorKind::not_found));
  EXPECT_FALSE(fs::exists(folder));
  Seed failing = training_seed();
  failing.rows = [](const TableShape& table, RowId, std::size_t, float* rows) {
    *rows = 1;
    return table.name == "users" ? Status{} : Error{ErrorKind::io, "no more"};
  };
  EXPECT_THAT(outcome_of(Group::open(folder, failing, {})), HasSubstr("no more"));
  EXPECT_TRUE(Group::open(folder, {}, {}).is(ErrorKind::not_found));
  make(2);
  EXPECT_THAT(outcome_of(Group::open(folder, {{{"users", 700, 20}}}, {})),
              HasSubstr("it has items of 60 x 4, users of 700 x 19, and not users of 700 x 20"));
  EXPECT_THAT(outcome_of(Group::open(parent_of(folder), training_seed(), {})),
              HasSubstr("a folder of their own"));
  EXPECT_OK(Group::open(folder, {{{"items", 60, 4}, {"users", 700, 19}}}, {}));
  EXPECT_EQ(image_of(*sure(Group::open(folder + "/", {}, {}))), expected_image(2));
}

TEST_F(FolderTest, ADamagedLogIsRefusedUntilARepairGoesBackToAWholeBatch) {
  make(3);
  make(6);
  const std::string newest = files_below(folder, ".rows").back();
  flip_bit(newest, fs::file_size(newest) - 2 * 4096 + 100);
  for (int tries = 0; tries < 2; ++tries) {
    EXPECT_THAT(reopened(), HasSubstr("with `repair` to go back to batch 4, which is whole"));
  }
  EXPECT_TRUE(
      Group::open(folder, {{{"other", 1, 1}}}, {{.repairs = true}}).is(ErrorKind::mismatch));
  EXPECT_THAT(reopened(), HasSubstr("`repair`"));
  EXPECT_EQ(reopened({.repairs = true}), expected_image(4));
  EXPECT_THAT(sandbox.take_log(), ::testing::ElementsAre(HasSubstr("going back to batch 4")));
  make(9);
  EXPECT_EQ(reopened(), expected_image(9));
  fs::remove(files_below(folder, ".rows").back());
  EXPECT_THAT(reopened(), HasSubstr("is missing; open it with `repair`"));
  EXPECT_EQ(reopened({.repairs = true}), expected_image(4));
}

TEST_F(FolderTest, NoDamageToAnyFileGivesWrongRowsOrAnEarlierBatch) {
  make(30);
  const std::string sound = folder + ".sound";
  fs::copy(folder, sound);
  std::size_t cases = 0;
  const auto expect_harmless = [&](const std::string& file, const auto& harm) {
    fs::remove_all(folder);
    fs::copy(sound, folder);
    harm();
    const std::string outcome = reopened({.cache_bytes = ++cases % 2 == 0 ? mib : kib});
    if (outcome == expected_image(30)) return;
    EXPECT_THAT(outcome, ::testing::ContainsRegex("damaged|missing")) << file;
    const auto repaired = open({.repairs = true});
    EXPECT_TRUE(repaired.ok()
                    ? image_of(**repaired) == expected_image((*repaired)->progress().batch)
                    : repaired.is(ErrorKind::damaged))
        << file;
  };
  for (const fs::path original : files_below(sound)) {
    const std::string file = fs::path(folder) / original.filename();
    const std::uint64_t size = fs::file_size(original);
    expect_harmless(file, [&] { fs::remove(file); });
    for (std::uint64_t block = 0; block < size; block += 4096) {
      const std::uint64_t within = std::array{0, 4, 24, 40, 700}.at(block / 4096 % 5);
      expect_harmless(file, [&] { flip_bit(file, block + within); });
      if (block % (3 * 4096) == 0 || block == 4096) {
        expect_harmless(file, [&] { fs::resize_file(file, block); });
      }
      if (block == 4096 && size > 3 * 4096) {
        expect_harmless(file, [&] {
          flip_bit(file, block);
          flip_bit(file, size - 4096);
        });
      }
    }
  }
  EXPECT_GT(cases, 40U);
}

TEST_F(FolderTest, ANewerFormatIsRefused) {
  make(1);
  std::fstream(folder + "/index").write("PDTB\2\0\0\0another hash", 20);
  EXPECT_TRUE(open().is(ErrorKind::unsupported));
}

TEST_F(FolderTest, ASnapshotHasAllThatTrainingGoesOnFrom) {
  const auto session = sure(Session::open({.settings = LoadedSettings{sandbox.settings()}}));
  const auto restore = [&](const std::string& location, std::optional<std::uint64_t> version) {
    return restore_snapshot(location, *session, "emb", version, {});
  };
  EXPECT_TRUE(restore("memory:", {}).is(ErrorKind::not_found));
  const auto group = sure(open({.cache_bytes = kib}));
  for (const std::uint64_t batch : {0, 4, 5, 6, 9}) {
    ASSERT_OK(train_to(*group, batch));
    ASSERT_OK(take_snapshot(*group, *session, "emb"));
    ASSERT_OK(session->wait());
  }
  ASSERT_OK(group->close());
  EXPECT_TRUE(restore(folder, {}).is(ErrorKind::exists));
  EXPECT_EQ(image_of(*sure(restore("memory:", 0))), expected_image(0));
  EXPECT_EQ(image_of(*sure(restore("pmem:" + folder + ".pmem", {}))), expected_image(9));
  fs::remove_all(folder);
  ASSERT_OK(restore(folder, 6));
  make(12);
  EXPECT_EQ(reopened(), expected_image(12));
}

TEST_F(FolderTest, ASnapshotCopiesOnlyTheChunksOfRowsThatHaveChanged) {
  const auto session = sure(Session::open({.settings = LoadedSettings{sandbox.settings()}}));
  const auto group = sure(Group::open("memory:", {{{"wide", 3000, 250}}}, {}));
  // Row 524 lies in two chunks.
  const std::array<RowId, 1> ids{524};
  for (std::uint64_t batch = 1; batch <= 5; ++batch) {
    ASSERT_OK(group->assign(0, ids, std::vector(250, static_cast<float>(batch)).data()));
    ASSERT_OK(group->commit(batch, ""));
    ASSERT_OK(take_snapshot(*group, *session, "emb"));
    ASSERT_OK(session->wait());
  }
  EXPECT_GT(session->skipped_bytes(), 3 * mib);
  EXPECT_EQ(image_of(*sure(restore_snapshot("memory:", *session, "emb", {}, {}))),
            image_of(*group));
}

}  // namespace
}  // namespace perdure::tables
