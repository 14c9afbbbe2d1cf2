#include <sys/stat.h>

#include <atomic>
#include <thread>

#include "file_trees.hpp"
#include "store_fixture.hpp"

namespace perdure::test {
namespace {

namespace fs = std::filesystem;

class FileCheckpoint : public StoreTest {
 protected:
  static void save_files(std::int64_t version, const FileTree& tree, const Options& options = {}) {
    Checkpointer run{"run", options};
    run.begin(version);
    write_tree(run.files().folder(), tree);
    run.commit();
    run.close();
  }

  static FileTree restored_files(std::int64_t version = PERDURE_NEWEST) {
    Checkpointer run{"run"};
    FileTree tree = read_tree(run.files().restore(version).value().folder);
    run.close();
    return tree;
  }

  /// Expects the commit to fail after `fill`, and leave neither a version nor the folder.
  static void expect_refused(const std::function<void(const std::string&)>& fill,
                             perdure_status status, const std::string& text) {
    Checkpointer run{"run"};
    run.begin(1);
    const std::string lent = run.files().folder();
    fill(lent);
    EXPECT_THAT([&] { run.commit(); }, fails_with(status, text));
    EXPECT_FALSE(fs::exists(lent));
    EXPECT_FALSE(run.files().restore());
  }

  static std::string varied_text(std::size_t size) {
    std::string text;
    for (std::size_t count = 0; text.size() < size; ++count) text += std::to_string(count * count);
    return text;
  }
};

TEST_F(FileCheckpoint, GivesBackFilesFoldersAndLinksUnderAnyNames) {
  const FileTree tree{{"state.h5", varied_text(3 << 20)},
                      {"empty", ""},
                      {"hollow/", ""},
                      {"a/", ""},
                      {"a/b/", ""},
                      {"a/b/.hidden", "1"},
                      {"a/latest", "-> ../state.h5"},
                      {"a/dangling", "-> nothing"},
                      {"shortcut", "-> a/b"},
                      {"-rf \"two\nlines\" *?\\", "2"},
                      {"\xff\xfe not UTF-8", "3"},
                      {"...", "4"},
                      {std::string(255, 'n'), "5"}};
  save_files(7, tree);
  EXPECT_TRUE(restored_files() == tree);
}

TEST_F(FileCheckpoint, TakesThousandsOfFilesThroughTheDaemon) {
  FileTree tree;
  for (int index = 0; index < 3000; ++index) {
    const std::string part = std::to_string(index % 30) + '/';
    tree[part];
    tree[part + std::to_string(index)] = std::string(index % 700, static_cast<char>(index));
  }
  save_files(1, tree, Options().set("mode", "async"));
  EXPECT_TRUE(restored_files() == tree);
}

TEST_F(FileCheckpoint, TakesMoreThanStagingHolds) {
  const FileTree tree{{"a", varied_text(5 << 20)},
                      {"b/", ""},
                      {"c", varied_text(7 << 20)},
                      {"d", "-> a"},
                      {"e", ""},
                      {"f", "last"}};
  save_files(1, tree, Options().set("staging_size", "4MiB"));
  EXPECT_TRUE(restored_files() == tree);
}

TEST_F(FileCheckpoint, KeepsPermissionsAndTimesButLeavesFoldersOpenToTheirOwner) {
  Checkpointer run{"run"};
  run.begin(1);
  const fs::path lent = run.files().folder();
  write_tree(lent, {{"locked/secret", "1"}, {"script", "2"}});
  const auto long_ago = fs::last_write_time(lent / "script") - std::chrono::hours(1000);
  fs::last_write_time(lent / "script", long_ago);
  fs::permissions(lent / "script", fs::perms{0777});
  fs::permissions(lent / "locked/secret", fs::perms{0400});
  fs::permissions(lent / "locked", fs::perms{0550});
  run.commit();
  EXPECT_FALSE(fs::exists(lent));

  const fs::path back = run.files().restore().value().folder;
  EXPECT_EQ(fs::status(back / "script").permissions(), fs::perms{0777});
  EXPECT_EQ(fs::status(back / "locked/secret").permissions(), fs::perms{0400});
  EXPECT_EQ(fs::status(back / "locked").permissions(), fs::perms{0750});
  EXPECT_TRUE(fs::last_write_time(back / "script") == long_ago);
}

TEST_F(FileCheckpoint, SharesAVersionWithARegionOfTheSameName) {
  int step = 0;
  Checkpointer run{"run"};
  run.protect("step", step);
  for (step = 1; step <= 2; ++step) {
    run.begin(step);
    run.add_all();
    write_tree(run.files().folder(), {{"step", std::to_string(step)}});
    run.commit();
  }
  const RestoredFiles files = run.files().restore(1).value();
  EXPECT_EQ(run.restore(), 1);
  EXPECT_EQ(step, 1);
  EXPECT_EQ(read_tree(files.folder), (FileTree{{"step", "1"}}));
  EXPECT_THAT([&] { run.protect("./step", step); },
              fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "only a file's name"));
}

TEST_F(FileCheckpoint, AVersionWithoutFilesGivesAnEmptyFolderAndNoVersionGivesNone) {
  EXPECT_FALSE(Checkpointer("run").files().restore());
  save(1, "step", 1);
  EXPECT_EQ(restored_files(), FileTree{});
}

TEST_F(FileCheckpoint, AddsFilesFromElsewhereAndLeavesThemAlone) {
  const FileTree own{{"in/", ""}, {"in/mesh", "1"}, {"log", "2"}};
  write_tree(folder + "/own", own);
  write_tree(folder, {{"input.txt", "3"}});
  Checkpointer run{"run"};
  run.begin(1);
  run.files().add(folder + "/own/");
  run.files().add(folder + "/input.txt");
  write_tree(run.files().folder(), {{"in/state", "4"}});
  run.commit();
  run.close();
  EXPECT_EQ(read_tree(folder + "/own"), own);
  EXPECT_EQ(
      restored_files(),
      (FileTree{
          {"in/", ""}, {"in/mesh", "1"}, {"in/state", "4"}, {"input.txt", "3"}, {"log", "2"}}));
}

TEST_F(FileCheckpoint, RefusesToAddAFolderThatHoldsTheStore) {
  write_tree(folder, {{"stor/state", "1"}, {"here", "-> ."}});
  Checkpointer run{"run"};
  run.begin(1);
  run.files().add(folder + "/stor");
  for (const char* const rest : {"", "/here", "/stor/..", "/store/"}) {
    EXPECT_THAT([&] { run.files().add(folder + rest); },
                fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "the checkpoints themselves"));
  }
}

TEST_F(FileCheckpoint, FilesThatAreRestoredAfterTheRegionsComeFromTheSameVersion) {
  for (const int version : {1, 2}) save_files(version, {{"state", std::to_string(version)}});
  Checkpointer run{"run"};
  EXPECT_EQ(run.restore(1), 1);
  EXPECT_EQ(read_tree(run.files().restore().value().folder), (FileTree{{"state", "1"}}));
  EXPECT_EQ(run.files().restore(PERDURE_NEWEST).value().version, 2);
  EXPECT_EQ(run.restore(), 2);
  run.reject();
  EXPECT_EQ(run.files().restore().value().version, 1);
  EXPECT_EQ(run.restore(), 1);
  run.checkpoint(3);
  EXPECT_EQ(run.files().restore().value().version, 3);
}

TEST_F(FileCheckpoint, AskingForFilesThatNobodyWroteIsNotHeldAgainstTheVersion) {
  save_files(1, {{"state", "1"}});
  for (int count = 0; count < 4; ++count) {
    EXPECT_THAT([] { Checkpointer("run").files().restore_from({1}); },
                fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "not by 1"));
  }
}

TEST_F(FileCheckpoint, AFailedAddFailsItsCommitButNotTheNext) {
  write_tree(folder, {{"one", "1"}});
  Checkpointer run{"run"};
  run.begin(1);
  EXPECT_THAT([&] { run.files().add(folder + "/none"); }, fails_with(PERDURE_ERROR_NOT_FOUND));
  EXPECT_THAT([&] { run.commit(); }, fails_with(PERDURE_ERROR_NOT_FOUND, "abandoned"));
  run.begin(2);
  run.files().add(folder + "/one");
  EXPECT_THAT([&] { run.files().add(folder + "/one"); }, fails_with(PERDURE_ERROR_EXISTS, "one"));
  run.abort();
  run.begin(3);
  run.files().add(folder + "/one");
  run.commit();
  EXPECT_EQ(run.files().restore().value().version, 3);
}

TEST_F(FileCheckpoint, RefusesWhatItCouldNotGiveBack) {
  for (const std::string& target : {folder, std::string("../up")}) {
    expect_refused(
        [&](const std::string& lent) {
          write_tree(lent, {{"l", "-> " + target}});
        },
        PERDURE_ERROR_INVALID_ARGUMENT, "may be outside the checkpoint");
  }
  expect_refused([](const std::string& lent) { mkfifo((lent + "/queue").c_str(), 0600); },
                 PERDURE_ERROR_INVALID_ARGUMENT, "queue is a pipe");
  expect_refused([](const std::string& lent) { fs::remove(lent); }, PERDURE_ERROR_NOT_FOUND,
                 "cannot examine");
}

TEST_F(FileCheckpoint, RefusesAFileThatIsStillOpenForWriting) {
  std::ofstream forgotten;
  expect_refused(
      [&](const std::string& lent) {
        forgotten.open(lent + "/state");
        forgotten << "still in the buffer";
      },
      PERDURE_ERROR_BUSY, "\"state\" is still open");
}

TEST_F(FileCheckpoint, LeavesTheDescriptorsOfOtherThreadsAlone) {
  const std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::ofstream(fs::path(folder) / "log").close();
    }
  });
  Checkpointer run{"run"};
  for (int version = 1; version <= 20; ++version) {
    run.begin(version);
    const fs::path lent = run.files().folder();
    write_tree(lent, {{"state", "1"}});
    const std::ifstream reading(lent / "state");
    EXPECT_NO_THROW(run.commit());
  }
}

TEST_F(FileCheckpoint, RefusesAFileThatGrowsDuringTheCopy) {
  write_tree(folder, {{"own/log", varied_text(1 << 20)}});
  std::atomic<bool> done = false;
  std::thread writer([&] {
    std::ofstream log(folder + "/own/log", std::ios::app);
    while (!done) log << '.' << std::flush;
  });
  Checkpointer run{"run"};
  // An add during which the writer happened not to run is sound, so there is another try.
  const auto add_until_refused = [&] {
    for (int version = 0; version < 100'000; ++version) {
      run.begin(version);
      run.files().add(folder + "/own");
      run.abort();
    }
  };
  EXPECT_THAT(add_until_refused, fails_with(PERDURE_ERROR_BUSY, "log changed"));
  done = true;
  writer.join();
  EXPECT_THAT([&] { run.commit(); }, fails_with(PERDURE_ERROR_BUSY, "log changed"));
}

TEST_F(FileCheckpoint, ADamagedFileGivesWayToTheVersionBefore) {
  const Options plain = Options().set("compression", "off");
  save_files(1, {{"state", "good"}}, plain);
  save_files(2, {{"state", "this will be damaged"}}, plain);
  for (auto [name, bytes] : read_tree(folder + "/store")) {
    const std::size_t place = bytes.find("this will be damaged");
    if (place == std::string::npos) continue;
    bytes[place] = 'T';
    fs::remove(folder + "/store/" + name);
    write_tree(folder + "/store", {{name, bytes}});
  }
  EXPECT_EQ(restored_files(), (FileTree{{"state", "good"}}));
  EXPECT_THAT([] { restored_files(2); }, fails_with(PERDURE_ERROR_DAMAGED));
}

TEST_F(FileCheckpoint, EachFolderGoesWhenItsUseEnds) {
  save_files(1, {{"state", "1"}});
  Checkpointer run{"run"};
  EXPECT_THAT([&] { run.files().folder(); }, fails_with(PERDURE_ERROR_WRONG_STATE, "begin"));
  const std::string first = run.files().restore().value().folder;
  const std::string second = run.files().restore().value().folder;
  EXPECT_FALSE(fs::exists(first));
  run.files().discard();
  EXPECT_FALSE(fs::exists(second));

  const std::string third = run.files().restore().value().folder;
  run.begin(2);
  const std::string aborted = run.files().folder();
  EXPECT_EQ(run.files().folder(), aborted);
  fs::rename(third + "/state", aborted + "/state");
  run.abort();
  EXPECT_FALSE(fs::exists(aborted));
  EXPECT_FALSE(fs::exists(third));

  EXPECT_EQ(run.files().restore().value().version, 1);
  run.close();
  EXPECT_TRUE(fs::is_empty(staging));
}

TEST_F(FileCheckpoint, AVersionWhoseFilesEndThreeRestartsIsPassedOver) {
  save_files(1, {{"state", "1"}});
  save_files(2, {{"state", "2"}});
  const auto restart = [](const std::function<void(Checkpointer&)>& then) {
    Checkpointer run{"run"};
    const std::int64_t version = run.files().restore().value().version;
    then(run);
    return version;
  };
  for (int count = 0; count < 4; ++count) {
    EXPECT_EQ(restart([](Checkpointer& run) { run.files().discard(); }), 2);
  }
  for (int count = 0; count < 4; ++count) {
    EXPECT_EQ(restart([](Checkpointer& run) { run.due(); }), 2);
  }
  for (const int expected : {2, 2, 2, 1}) EXPECT_EQ(restart([](Checkpointer&) {}), expected);
}

TEST_F(FileCheckpoint, TheCFunctionsRefuseBadArguments) {
  save_files(1, {});
  Checkpointer run{"run"};
  const char* path = "unset";
  const std::uint32_t ranks[] = {0, 1};
  const auto from = [&](const std::uint32_t* list, std::size_t count, std::uint32_t flags) {
    return perdure_files_restore_from(run.handle(), 1, list, count, flags, &path, nullptr);
  };
  EXPECT_EQ(perdure_files_restore(run.handle(), 1, nullptr, nullptr),
            PERDURE_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(from(nullptr, 1, 0), PERDURE_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(from(ranks, 1, PERDURE_FILES_ALL_RANKS), PERDURE_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(from(ranks, 1, 4), PERDURE_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(from(ranks, 2, 0), PERDURE_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(path, nullptr);
  EXPECT_EQ(from(ranks, 1, 0), PERDURE_OK);
}

}  // namespace
}  // namespace perdure::test
