// When an index is used again, and when it is built anew.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "scripted_run.hpp"

namespace perdure {
namespace {

namespace fs = std::filesystem;

class KeptIndex : public ScriptedRun {
 protected:
  static constexpr int events = 20'000;

  static void script(TraceSink& sink) {
    const TraceId process = sink.add_process({});
    const TraceId read = sink.operation(Layer::posix, Effect::read, "read");
    for (int i = 0; i < events; ++i) must(sink.add(call(process, read, i, i + 1)));
    sink.warn("cut short");
  }

  static std::vector<std::string> names_in(const std::string& folder) {
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(folder))
      names.push_back(entry.path().filename());
    return names;
  }

  /// As a failing disk would, without changing the file's time.
  static void rot(const std::string& path, std::uintmax_t offset, const std::string& bytes) {
    const auto time = fs::last_write_time(path);
    std::fstream(path).seekp(static_cast<std::streamoff>(offset)) << bytes;
    fs::last_write_time(path, time);
  }

  static void expect_all_events(Profile& profile) {
    int next = 0;
    must(profile.each_event(0, [&](const TraceEvent& event) { return event.start_ns == next++; }));
    EXPECT_EQ(next, events);
  }
};

TEST_F(KeptIndex, IsBuiltOnceAndKeepsTheWarnings) {
  const std::string path = open(script).index_path();
  Profile again = open(script);
  EXPECT_EQ(readings_, 1);
  EXPECT_TRUE(path.starts_with(cache_));
  EXPECT_THAT(names_in(run_), testing::ElementsAre("events"));
  EXPECT_THAT(again.warnings(), testing::ElementsAre("cut short"));
  expect_all_events(again);
}

TEST_F(KeptIndex, StaysWithARecordingThatMoves) {
  EXPECT_EQ(open(script, true).index_path(), run_ + "/perdure-index.db");
  fs::rename(run_, folder_ + "/moved");
  run_ = folder_ + "/moved";
  open(script, true);
  EXPECT_EQ(readings_, 1);
}

TEST_F(KeptIndex, IsBuiltAgainWhenTheSourceChanges) {
  open(script);
  std::ofstream(run_ + "/events", std::ios::app) << " more";
  open(script);
  std::ofstream(run_ + "/another") << "process";
  open([&](TraceSink& /*sink*/) { std::ofstream(run_ + "/another", std::ios::app) << " goes on"; });
  open(script);
  open(script);
  EXPECT_EQ(readings_, 4);
}

TEST_F(KeptIndex, IsBuiltAgainWhenARecordingGoesOnWithoutChangingItsTimes) {
  open(script, true);
  rot(run_ + "/events", 0, "more");
  open(script, true);
  EXPECT_EQ(readings_, 2);
}

TEST_F(KeptIndex, IsBuiltAgainWhenItIsDamagedOrOfAnotherVersion) {
  const std::string path = open(script).index_path();
  constexpr int version_offset = 63;
  const std::vector<std::function<void()>> harms{
      [&] { fs::resize_file(path, 0); },
      [&] { fs::resize_file(path, fs::file_size(path) / 2); },
      [&] { std::fstream(path).seekp(-1, std::ios::end) << 'x'; },
      [&] { rot(path, 0, "no database"); },
      [&] { rot(path, version_offset, "\x09"); },
      [&] { rot(path, fs::file_size(path) * 2 / 3, std::string(5000, 'x')); },
  };
  for (const auto& harm : harms) {
    const int before = readings_;
    harm();
    Profile profile = open(script);
    expect_all_events(profile);
    EXPECT_EQ(readings_, before + 1) << "harm " << &harm - harms.data();
  }
}

TEST_F(KeptIndex, TwoCommandsMayBuildItAtOnce) {
  Profile slower = open([&](TraceSink& sink) {
    Profile faster = open(script);
    expect_all_events(faster);
    script(sink);
  });
  expect_all_events(slower);
  open(script);
  EXPECT_EQ(readings_, 2);
  EXPECT_EQ(names_in(cache_ + "/perdure").size(), 1U);
}

TEST_F(KeptIndex, WhatAKilledCommandLeftIsNeverUsedAndIsDeleted) {
  const pid_t child = ::fork();
  if (child == 0) open([](TraceSink& /*sink*/) { (void)std::raise(SIGKILL); }, true);
  ASSERT_EQ(::waitpid(child, nullptr, 0), child);
  EXPECT_EQ(names_in(run_).size(), 2U);
  Profile profile = open(script, true);
  expect_all_events(profile);
  EXPECT_THAT(names_in(run_), testing::UnorderedElementsAre("events", "perdure-index.db"));
}

TEST_F(KeptIndex, NoneIsLeftOfATraceThatIsRefused) {
  const auto refuse = [](const std::string& /*path*/, TraceSink& /*sink*/) -> Status {
    return Error{ErrorKind::unsupported, "too new"};
  };
  EXPECT_TRUE(Profile::open(run_, refuse, true).is(ErrorKind::unsupported));
  EXPECT_THAT(names_in(run_), testing::ElementsAre("events"));
}

TEST_F(KeptIndex, OldOnesLeaveTheCacheAndOtherFilesStay) {
  fs::create_directories(cache_ + "/perdure");
  for (const char* name : {"/perdure/perdure-index-0.db", "/perdure/notes"}) {
    std::ofstream(cache_ + name) << "old";
    fs::last_write_time(cache_ + name, fs::last_write_time(run_) - std::chrono::days(31));
  }
  const fs::path path = open(script).index_path();
  EXPECT_THAT(names_in(path.parent_path()),
              testing::UnorderedElementsAre("notes", path.filename()));
}

TEST_F(KeptIndex, WithoutACacheItServesOneCommand) {
  std::ofstream(cache_) << "not a folder";
  Profile profile = open(script);
  EXPECT_EQ(profile.index_path(), "");
  EXPECT_THAT(profile.warnings().back(), testing::HasSubstr("XDG_CACHE_HOME"));
  expect_all_events(profile);
}

}  // namespace
}  // namespace perdure
