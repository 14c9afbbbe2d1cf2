// What happens when the persistent tier stops answering, and later comes back.

#include <condition_variable>
#include <latch>
#include <mutex>

#include "checkpoint/client/session_fixture.hpp"
#include "checkpoint/engine/engine.hpp"
#include "support/fake_clock.hpp"
#include "support/watched_file_system.hpp"

namespace perdure {
namespace {

/// Makes the creation of a shard's file below one folder hang.
class Staller {
 public:
  Staller() {
    files.watch([this](FileCall::Kind kind, const std::string& path) {
      if (kind == FileCall::Kind::create) hold_up(path);
      return 0;
    });
  }

  void stall(std::string folder) {
    const std::lock_guard lock(mutex_);
    folder_ = std::move(folder);
    changed_.notify_all();
  }
  void resume() { stall(""); }
  void wait_for_a_victim() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return has_victim_; });
  }

  WatchedFileSystem files;

 private:
  void hold_up(const std::string& path) {
    const bool is_shard = path.find(".pack.") != path.npos || path.find(".part.") != path.npos;
    std::unique_lock lock(mutex_);
    while (is_shard && !folder_.empty() && path.starts_with(folder_)) {
      has_victim_ = true;
      changed_.notify_all();
      changed_.wait(lock);
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string folder_;
  bool has_victim_ = false;
};

class Stall : public SessionTest {
 protected:
  Stall() { environment.files = &staller.files; }

  /// A short timeout can also strike a slow machine, so this waits for as long as it takes.
  static void recover(Session& session) {
    for (int tries = 0; tries < 1000 && !session.wait().ok(); ++tries) {
    }
  }

  Staller staller;
};

TEST_F(Stall, FailsAWaitByNameAndLosesNothing) {
  settings.timeout = std::chrono::milliseconds(200);
  const auto session = open();
  staller.stall(settings.persistent);
  for (const int version : {1, 2}) ASSERT_OK(save(*session, version));
  const Result<Taken> third = save(*session, 3);
  ASSERT_OK(third);
  EXPECT_TRUE(third->earlier_failure);
  EXPECT_THAT(outcome_of(session->wait()),
              AllOf(HasSubstr("persistent tier"), HasSubstr(settings.persistent),
                    HasSubstr("no progress")));
  staller.resume();
  recover(*session);
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(1, 2, 3));
}

TEST_F(Stall, OfATwoPhaseCopyGivesTheMemoryBackAndPublishesNothing) {
  size = 5 * mib;
  settings.staging_size = 2 * mib;
  settings.timeout = std::chrono::milliseconds(200);
  const auto session = open();
  staller.stall(settings.persistent);
  {
    const Bytes bytes = state(*session, 1);
    ASSERT_OK(session->start("s", 1, {{region_of("u", bytes).info, bytes.data()}}));
    staller.wait_for_a_victim();
    EXPECT_TRUE(session->fence().is(ErrorKind::timeout));
  }
  EXPECT_THAT(outcome_of(save(*session, 2)), HasSubstr("still held up"));
  staller.resume();
  while (save(*session, 3).is(ErrorKind::timeout))
    real_clock().sleep(std::chrono::milliseconds(20));
  recover(*session);
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(3));
  EXPECT_EQ(restore(*session), "version 3");
}

TEST_F(Stall, ThatOutlastsTheTalliesIsStillCommitted) {
  size = 10;
  settings.scratch = sandbox.disk() + "/scratch";
  settings.persistent_interval = std::chrono::hours(1);
  FakeClock clock;
  environment.clock = &clock;
  const auto session = open();
  const auto save_many = [&](const char* name, int count) {
    const RegionData region = region_of("u", state(*session, 0));
    for (int version = 0; version < count; ++version) {
      ASSERT_OK(session->checkpoint(name, version, {&region, 1}));
    }
  };
  staller.stall(settings.persistent);
  save_many("s", 70);
  staller.resume();
  ASSERT_OK(session->wait_here());

  staller.stall(settings.persistent);
  clock.sleep(std::chrono::hours(2));
  save_many("s", 70);
  for (int tries = 0; tries < 6000 && files_below(settings.persistent, ".commit").empty();
       ++tries) {
    real_clock().sleep(std::chrono::milliseconds(10));
  }
  EXPECT_THAT(files_below(settings.persistent, ".commit"), ElementsAre(HasSubstr("-s0-")));
  staller.resume();
  EXPECT_OK(session->close());
}

TEST_F(Stall, OfOneRankShowsInItsProgressThoughOthersGoOn) {
  settings.scratch = sandbox.disk() + "/scratch";
  settings.persistent_interval = Duration(-1);
  run_job({1}, 2);
  const auto store = std::make_shared<const Store>(this->store().address(), environment);
  const WriteId write = read_catalogue(*store, {"s"})->back().write;
  const auto task = [&](std::uint32_t rank) {
    return FlushTask{rank, {{"s"}, write, rank}, Role::scratch, {Role::persistent}};
  };
  staller.stall(store->tier(Role::persistent).locate(shard_key(task(0).shard, ShardFile::pack)));

  std::latch other_is_done(1);
  Engine engine(2);
  engine.submit(store, task(0), nullptr, [](std::uint64_t, const Status&) {});
  staller.wait_for_a_victim();
  const std::uint64_t before = engine.progress_of(write.attempt, 0);
  engine.submit(store, task(1), nullptr, [&](std::uint64_t, const Status& outcome) {
    EXPECT_OK(outcome);
    other_is_done.count_down();
  });
  other_is_done.wait();
  EXPECT_GT(engine.progress(), before);
  EXPECT_EQ(engine.progress_of(write.attempt, 0), before);
  staller.resume();
}

}  // namespace
}  // namespace perdure
