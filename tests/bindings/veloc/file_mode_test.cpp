#include <array>
#include <thread>

#include "single_process.hpp"

namespace perdure::drop_in_test {
namespace {

using testing::HasSubstr;
using testing::Not;

class FileMode : public InEachMode {
 protected:
  void SetUp() override {
    fs::create_directories(output / "a");
    fs::create_directories(output / "b");
    start();
  }

  static fs::path route(const fs::path& original) {
    std::array<char, VELOC_MAX_NAME> routed{};
    EXPECT_DONE(VELOC_Route_file(original.c_str(), routed.data()));
    return routed.data();
  }

  /// Checkpoints one file, and returns its routed path.
  static fs::path save_file(int version, const fs::path& original, const std::string& text) {
    EXPECT_DONE(VELOC_Checkpoint_begin("heat", version));
    fs::path routed = route(original);
    write_file(routed, text);
    EXPECT_DONE(VELOC_Checkpoint_end(1));
    return routed;
  }

  const fs::path output = place.disk / "output";
  const fs::path state = output / "state.h5";
  std::array<char, VELOC_MAX_NAME> buffer{};
};
RUN_IN_EACH_MODE(FileMode);

TEST_P(FileMode, ACompleteVersionPutsACopyAtTheOriginalAndRemovesTheRoutedFile) {
  const std::string text(3 << 20, 'x');
  const fs::path routed = save_file(1, state, text);
  ASSERT_DONE(VELOC_Checkpoint_wait());
  EXPECT_EQ(routed.filename(), "state.h5");
  EXPECT_TRUE(read_file(state) == text);
  EXPECT_FALSE(fs::exists(routed.parent_path()));
  EXPECT_EQ(std::distance(fs::directory_iterator(output), {}), 3);
}

TEST_P(FileMode, TheCopyIsThereOnceCheckpointFinishedSaysSo) {
  save_file(1, state, "one");
  while (VELOC_Checkpoint_finished() == 0) std::this_thread::yield();
  EXPECT_EQ(read_file(state), "one");
}

TEST_P(FileMode, ARestartReadsTheStoredFileWhateverBecameOfTheOriginal) {
  save_file(1, state, "one");
  save_file(2, state, "two");
  relaunch();
  fs::remove(state);
  ASSERT_DONE(VELOC_Restart_begin("heat", 1));
  EXPECT_EQ(read_file(route(state)), "one");
}

TEST_P(FileMode, TheLastWrittenVersionEndsUpAtTheOriginal) {
  for (int version = 9; version >= 1; --version) save_file(version, state, std::to_string(version));
  ASSERT_DONE(VELOC_Finalize(1));
  EXPECT_EQ(read_file(state), "1");
}

TEST_P(FileMode, APathIsTheSameWithinAWriteAndFreshInTheNext) {
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 1));
  const fs::path first = route(state);
  EXPECT_EQ(route(output / "." / "state.h5"), first);
  write_file(first, "");
  ASSERT_DONE(VELOC_Checkpoint_end(1));
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 1));
  EXPECT_NE(route(state), first);
  EXPECT_DONE(VELOC_Checkpoint_end(0));
}

TEST_P(FileMode, OneBufferMayHoldTheOriginalAndReceiveTheRoutedPath) {
  state.string().copy(buffer.data(), buffer.size() - 1);
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 1));
  ASSERT_DONE(VELOC_Route_file(buffer.data(), buffer.data()));
  EXPECT_EQ(buffer.data(), route(state));
  EXPECT_DONE(VELOC_Checkpoint_end(0));
}

TEST_P(FileMode, FilesOfOneNameAndMemoryRegionsShareAVersion) {
  data = data_for(1);
  protect_data();
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 1));
  for (const char* name : {"a/x", "b/x", "0"}) write_file(route(output / name), name);
  ASSERT_DONE(VELOC_Checkpoint_mem());
  ASSERT_DONE(VELOC_Checkpoint_end(1));
  relaunch();

  EXPECT_TRUE(restores(1));
  ASSERT_DONE(VELOC_Restart_begin("heat", 1));
  for (const char* name : {"b/x", "0", "a/x"}) {
    EXPECT_EQ(read_file(route(output / name)), name);
    EXPECT_EQ(read_file(output / name), name);
  }
  EXPECT_EQ(read_file(route("/moved/0")), "0");
  EXPECT_REFUSED(VELOC_Route_file("/moved/x", buffer.data()), "2 with that base name");
  EXPECT_REFUSED(VELOC_Route_file("/moved/y", buffer.data()), "holds 3 files");
}

TEST_P(FileMode, ARankMayRouteHundredsOfFiles) {
  const auto original = [&](int index) {
    return output / (index % 2 == 0 ? "a" : "b") / std::to_string(index / 2);
  };
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 1));
  for (int index = 0; index < 200; ++index) write_file(route(original(index)), original(index));
  ASSERT_DONE(VELOC_Checkpoint_end(1));
  relaunch();
  ASSERT_DONE(VELOC_Restart_begin("heat", 1));
  for (int index = 0; index < 200; ++index) {
    EXPECT_EQ(read_file(original(index)), original(index).string());
    EXPECT_EQ(read_file(route(original(index))), original(index).string());
  }
}

TEST_P(FileMode, AShardsOnlyFileAnswersToAnyName) {
  save_file(1, state, "one");
  ASSERT_DONE(VELOC_Restart_begin("heat", 1));
  EXPECT_EQ(read_file(route("another name")), "one");
}

TEST_P(FileMode, ARelativePathIsResolvedWhenItIsRouted) {
  const fs::path before = fs::current_path();
  fs::current_path(output / "a");
  EXPECT_DONE(VELOC_Checkpoint_begin("heat", 1));
  write_file(route("x"), "one");
  fs::current_path(before);
  ASSERT_DONE(VELOC_Checkpoint_end(1));
  ASSERT_DONE(VELOC_Checkpoint_wait());
  EXPECT_EQ(read_file(output / "a" / "x"), "one");
}

TEST_P(FileMode, TheStoreDoesNotHoldTheOriginalsFolder) {
  save_file(1, state, "one");
  ASSERT_DONE(VELOC_Checkpoint_wait());
  EXPECT_THAT(read_file(shard_file(place.persistent(), 1)), Not(HasSubstr(output.string())));
}

TEST_P(FileMode, AnAbandonedCheckpointLeavesTheOriginalAlone) {
  save_file(1, state, "one");
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 2));
  const fs::path routed = route(state);
  write_file(routed, "tw");
  ASSERT_DONE(VELOC_Checkpoint_end(0));
  ASSERT_DONE(VELOC_Checkpoint_wait());
  EXPECT_EQ(read_file(state), "one");
  EXPECT_FALSE(fs::exists(routed));
}

TEST_P(FileMode, ARoutedFileThatIsNeverWrittenFailsTheCheckpoint) {
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 1));
  route(state);
  EXPECT_REFUSED(VELOC_Checkpoint_end(1), state.string());
  EXPECT_EQ(VELOC_Restart_test("heat", 0), no_version);
}

TEST_P(FileMode, ACopyThatCannotBeMadeIsReportedOnceAndTheVersionIsKept) {
  const fs::path nowhere = output / "missing" / "x";
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 1));
  write_file(route(nowhere), "one");
  int failures = 0;
  const std::string printed = printed_by([&] {
    failures -= VELOC_Checkpoint_end(1);
    failures -= VELOC_Checkpoint_wait();
    save({2});
  });
  EXPECT_EQ(failures, 1);
  EXPECT_THAT(printed, IsOneErrorWith("has no copy at " + nowhere.string()));
  EXPECT_EQ(VELOC_Restart_test("heat", 1), 1);
}

TEST_P(FileMode, AFailureThatCheckpointEndReportedDoesNotHideTheNextFromTheWait) {
  save_file(1, output / "missing" / "first", "one");
  while (VELOC_Checkpoint_finished() == 0) std::this_thread::yield();
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 2));
  write_file(route(output / "missing" / "second"), "two");
  EXPECT_REFUSED(VELOC_Checkpoint_end(1), "missing/first");
  EXPECT_REFUSED(VELOC_Checkpoint_wait(), "missing/second");
  EXPECT_DONE(VELOC_Finalize(1));
}

TEST_P(FileMode, APartialCopyThatAnotherMachineMayBeWritingIsLeftAlone) {
  const fs::path foreign = output / "0000000000000001-1-0000000000000001.perdure-partial";
  write_file(foreign, "from another machine");
  save_file(1, state, "one");
  ASSERT_DONE(VELOC_Checkpoint_wait());
  EXPECT_TRUE(fs::exists(foreign));
}

TEST_P(FileMode, AnExtractedFileLastsUntilTheNextCheckpoint) {
  save_file(1, state, "one");
  ASSERT_DONE(VELOC_Restart_begin("heat", 1));
  const fs::path extracted = route(state);
  ASSERT_DONE(VELOC_Restart_end(1));
  EXPECT_EQ(read_file(extracted), "one");
  save_file(2, state, "two");
  EXPECT_FALSE(fs::exists(extracted));
}

TEST_P(FileMode, ARoutedPathThatWouldOverflowTheBufferIsRefused) {
  fs::path deep = place.memory;
  for (int level = 0; level < 4; ++level) deep /= std::string(200, 'd');
  relaunch("scratch = " + deep.string() + '\n');
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 1));
  EXPECT_REFUSED(VELOC_Route_file(std::string(250, 'f').c_str(), buffer.data()), "VELOC_MAX_NAME");
  EXPECT_STREQ(buffer.data(), "");
}

}  // namespace
}  // namespace perdure::drop_in_test
