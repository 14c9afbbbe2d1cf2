#include "support/simulated_file_system.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <set>

#include "support/fake_clock.hpp"

namespace perdure {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Paths = std::vector<std::string>;

constexpr std::uint64_t seeds = 64;

std::string read(FileSystem& files, const std::string& path) {
  const auto file = files.open(path);
  if (!file.ok()) return "(missing)";
  Bytes bytes(*(*file)->size());
  EXPECT_EQ((*file)->read_at(0, bytes).value_or(0), bytes.size());
  return std::string(text_of(bytes));
}

/// A file whose name is synced, and whose contents are not.
std::unique_ptr<File> write(FileSystem& files, const std::string& path, std::string_view text) {
  std::unique_ptr<File> file = *files.create(path);
  EXPECT_TRUE(files.sync_directory(parent_of(path)).ok());
  EXPECT_TRUE(file->write_at(0, bytes_of(text)).ok());
  return file;
}

TEST(SimulatedFileSystem, GivesTheErrorsThatTheInterfacePromises) {
  SimulatedFileSystem files;
  EXPECT_TRUE(files.create("/a/f").is(ErrorKind::not_found));
  ASSERT_TRUE(files.make_directory("/a").ok());
  ASSERT_TRUE(files.create("/a/f").ok());
  EXPECT_TRUE(files.make_directory("/a").is(ErrorKind::exists));
  EXPECT_TRUE(files.create("/a/f").is(ErrorKind::exists));
  EXPECT_TRUE(files.link("/a/f", "/a/f").is(ErrorKind::exists));
  EXPECT_TRUE(files.remove_directory("/a").is(ErrorKind::busy));
  EXPECT_TRUE(files.list("/b").is(ErrorKind::not_found));
  EXPECT_TRUE(files.remove_file("/a/g").is(ErrorKind::not_found));
  EXPECT_EQ(files.rename("/a/f", "/f").error().system_error, EXDEV);
}

TEST(SimulatedFileSystem, WhatIsSyncedSurvivesEveryKindOfPowerCut) {
  SimulatedFileSystem files;
  ASSERT_TRUE(write(files, "/f", "kept")->sync().ok());
  for (const Loss loss : {Loss::everything, Loss::data, Loss::random}) {
    files.reboot(loss);
    EXPECT_EQ(read(files, "/f"), "kept");
  }
}

TEST(SimulatedFileSystem, SyncingANameDoesNotSyncItsFile) {
  SimulatedFileSystem files;
  ASSERT_TRUE(write(files, "/f", "lost")->close().ok());
  files.reboot(Loss::data);
  EXPECT_EQ(read(files, "/f"), "");
}

TEST(SimulatedFileSystem, ASyncedFileIsLostWithItsUnsyncedParent) {
  SimulatedFileSystem files;
  ASSERT_TRUE(files.make_directory("/a").ok());
  ASSERT_TRUE(write(files, "/a/f", "lost")->sync().ok());
  files.reboot(Loss::everything);
  EXPECT_THAT(files.tree("/"), IsEmpty());
}

TEST(SimulatedFileSystem, UnsyncedDataIsTornByBlocksAsTheSeedSays) {
  constexpr std::size_t block = SimulatedContents::block_size;
  const auto after_cut = [](std::uint64_t seed) {
    SimulatedFileSystem files;
    write(files, "/f", std::string(2 * block, 'x'));
    files.reboot(Loss::random, seed);
    return read(files, "/f");
  };
  std::set<std::string> outcomes;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    outcomes.insert(after_cut(seed));
    EXPECT_TRUE(after_cut(seed) == after_cut(seed));
  }
  const std::string kept(block, 'x');
  const std::string lost(block, '\0');
  EXPECT_TRUE(outcomes ==
              (std::set<std::string>{"", kept + kept, kept + lost, lost + kept, lost + lost}));
}

TEST(SimulatedFileSystem, UnsyncedChangesToNamesSurviveWholeAndInAnyCombination) {
  std::set<Paths> outcomes;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    SimulatedFileSystem files;
    write(files, "/a", "");
    write(files, "/c", "");
    ASSERT_TRUE(files.rename("/a", "/b").ok());
    ASSERT_TRUE(files.remove_file("/c").ok());
    files.reboot(Loss::random, seed);
    outcomes.insert(files.tree("/"));
  }
  EXPECT_EQ(outcomes, (std::set<Paths>{{"/a"}, {"/a", "/c"}, {"/b"}, {"/b", "/c"}}));
}

TEST(SimulatedFileSystem, AFaultStrikesOnlyTheChosenCall) {
  SimulatedFileSystem files;
  files.inject({.call = 1, .error = ENOSPC});
  EXPECT_TRUE(files.make_directory("/a").ok());
  EXPECT_TRUE(files.make_directory("/b").is(ErrorKind::no_space));
  EXPECT_TRUE(files.make_directory("/c").ok());
  EXPECT_THAT(files.tree("/"), ElementsAre("/a", "/c"));
  EXPECT_EQ(to_string(files.struck().value()), "make /b");
  EXPECT_EQ(files.take_calls().size(), 3U);
  EXPECT_THAT(files.take_calls(), IsEmpty());
}

TEST(SimulatedFileSystem, AFailedSyncOrCloseDropsDataThatARetryDoesNotBringBack) {
  for (const auto step : {&File::sync, &File::close}) {
    SimulatedFileSystem files;
    const auto file = write(files, "/f", "data");
    files.inject({});
    EXPECT_FALSE(((*file).*step)().ok());
    EXPECT_TRUE(((*file).*step)().ok());
    EXPECT_EQ(read(files, "/f"), std::string(4, '\0'));
  }
}

TEST(SimulatedFileSystem, ARenameCanHappenAndReportFailure) {
  SimulatedFileSystem files;
  write(files, "/a", "");
  files.inject({.happens_anyway = true});
  EXPECT_FALSE(files.rename("/a", "/b").ok());
  EXPECT_THAT(files.tree("/"), ElementsAre("/b"));
}

TEST(SimulatedFileSystem, AHaltFailsEveryCallAndLosesNothingByItself) {
  SimulatedFileSystem files;
  const auto file = write(files, "/f", "data");
  files.inject({.halts = true});
  EXPECT_FALSE(file->sync().ok());
  EXPECT_FALSE(files.remove_file("/f").ok());
  EXPECT_TRUE(files.is_halted());
  files.resume();
  EXPECT_EQ(read(files, "/f"), "data");
}

TEST(SimulatedFileSystem, AStartedWriteReadsItsBytesOnlyWhenAwaited) {
  SimulatedFileSystem files;
  const auto file = write(files, "/f", "");
  std::string buffer = "old";
  ASSERT_TRUE(file->start_write(0, bytes_of(buffer)).ok());
  ASSERT_TRUE(file->start_write(3, bytes_of("more")).ok());
  buffer.replace(0, 3, "new");
  ASSERT_TRUE(file->await_writes(1).ok());
  EXPECT_EQ(read(files, "/f"), "new");
}

TEST(SimulatedFileSystem, DirectWritesMustBeAligned) {
  alignas(direct_alignment) static const std::array<std::byte, 2 * direct_alignment> pages{};
  const ByteView page = ByteView(pages).first(direct_alignment);
  SimulatedFileSystem files;
  const auto file = write(files, "/f", "");
  ASSERT_TRUE(file->set_direct(true));
  EXPECT_TRUE(file->write_at(direct_alignment, page).ok());
  EXPECT_FALSE(file->write_at(1, page).ok());
  EXPECT_FALSE(file->write_at(0, page.first(512)).ok());
  EXPECT_FALSE(file->write_at(0, ByteView(pages).subspan(8, direct_alignment)).ok());
}

TEST(SimulatedFileSystem, CanLackDirectWritesAndHardLinks) {
  SimulatedFileSystem files({.direct_io = false, .hard_links = false});
  const auto file = write(files, "/f", "");
  EXPECT_FALSE(file->set_direct(true));
  EXPECT_TRUE(file->write_at(1, bytes_of("x")).ok());
  EXPECT_EQ(files.link("/f", "/g").error().system_error, EPERM);
}

TEST(FakeClock, MovesOnlyWhenAdvancedOrSleptOn) {
  FakeClock clock;
  const Instant start = clock.now();
  const WallTime wall_start = clock.wall();
  clock.advance(std::chrono::hours(1));
  clock.sleep(std::chrono::hours(2));
  EXPECT_EQ(clock.now() - start, std::chrono::hours(3));
  EXPECT_EQ(clock.wall() - wall_start, std::chrono::hours(3));
}

}  // namespace
}  // namespace perdure
