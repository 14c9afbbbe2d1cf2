#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "checkpoint/client/session_fixture.hpp"
#include "checkpoint/stopping/give_back.hpp"
#include "checkpoint/stopping/mailbox.hpp"
#include "support/fake_clock.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

class StopTest : public SessionTest {
 public:
  StopTest() { ::setenv(mailbox_variable, mailbox.path().c_str(), 1); }
  ~StopTest() override { ::unsetenv(mailbox_variable); }

 protected:
  /// Returns the step at which it was told to stop, having taken the checkpoints that were due.
  std::uint64_t step_until_stopped(Session& session, std::vector<std::uint64_t>* taken = nullptr) {
    for (std::uint64_t step = 1;; ++step) {
      std::this_thread::sleep_for(1ms * (step * (session.group().rank() + 1) % 3));
      if (*session.due()) {
        EXPECT_OK(save(session, step));
        if (taken != nullptr) taken->push_back(step);
      }
      if (*session.should_stop()) return step;
    }
  }

  Status suspend_at(Session& session, std::uint64_t step) {
    return session.suspend([&] { return status_of(save(session, step)); });
  }

  Mailbox mailbox = *Mailbox::create(sandbox.disk() + "/mailbox");
};

TEST_F(StopTest, AllRanksStopAtTheSameStepAndReportItSaved) {
  std::vector<std::uint64_t> steps(4);
  run_ranks(4, [&](std::unique_ptr<Group> group) {
    const auto session = open(std::move(group));
    for (int call = 0; call < 5; ++call) EXPECT_FALSE(*session->should_stop());
    if (session->group().rank() == 3) {
      EXPECT_OK(mailbox.post({}));
    }
    const std::uint64_t step = steps[session->group().rank()] = step_until_stopped(*session);
    EXPECT_TRUE(*session->should_stop());
    EXPECT_OK(suspend_at(*session, step));
    EXPECT_OK(session->close());
  });
  EXPECT_THAT(steps, testing::Each(steps[0]));
  const Report report = mailbox.read_reports().at(0);
  EXPECT_TRUE(report.is_saved && report.is_drained);
  EXPECT_EQ(report.version->version, steps[0]);
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

TEST_F(StopTest, APreCopyMakesOneCheckpointDueAndStopsOnceItHasLanded) {
  run_ranks(2, [&](std::unique_ptr<Group> group) {
    const auto session = open(std::move(group));
    EXPECT_FALSE(*session->should_stop());
    if (session->group().rank() == 0) {
      EXPECT_OK(mailbox.post({.pre_copy_for = 1h}));
    }
    std::vector<std::uint64_t> taken;
    const std::uint64_t step = step_until_stopped(*session, &taken);
    EXPECT_THAT(taken, ElementsAre(testing::Lt(step)));
    EXPECT_THAT(files_below(settings.persistent, ".pack"), SizeIs(2));
    EXPECT_OK(session->close());
  });
}

TEST_F(StopTest, OneRanksFailureToSaveFailsTheSuspendOnAll) {
  run_ranks(2, [&](std::unique_ptr<Group> group) {
    const auto session = open(std::move(group));
    const Status suspended = session->suspend([&]() -> Status {
      if (session->group().rank() == 0) return status_of(save(*session, 1));
      const Error cause{ErrorKind::io, "no serializer"};
      session->skip_failed("s", 1, cause);
      return cause;
    });
    EXPECT_THAT(outcome_of(suspended), HasSubstr("no serializer"));
    EXPECT_FALSE(session->close().ok());
  });
  EXPECT_THAT(mailbox.read_reports().at(0).failure, HasSubstr("no serializer"));
}

TEST_F(StopTest, RanksThatSuspendAtDifferentVersionsAreNotSaved) {
  run_ranks(2, [&](std::unique_ptr<Group> group) {
    const auto session = open(std::move(group));
    EXPECT_OK(save(*session, 1));
    EXPECT_THAT(outcome_of(suspend_at(*session, 2 + session->group().rank())),
                HasSubstr("not published"));
    (void)session->close();
  });
}

TEST_F(StopTest, AskingIsAFenceAndASuspendWithNoCheckpointOwnsUpToTheRest) {
  static FakeClock clock;
  environment.clock = &clock;
  const auto session = open();
  ASSERT_OK(session->start("s", 1, {region_of("u", state(*session, 1))}));
  EXPECT_FALSE(*session->should_stop());
  EXPECT_FALSE(files_below(sandbox.memory(), "/0.slot").empty());
  clock.advance(1s);
  EXPECT_FALSE(*session->should_stop());
  ASSERT_OK(session->suspend([] { return Status{}; }));
  EXPECT_EQ(mailbox.read_reports().at(0).unsaved, 1s);
}

TEST_F(StopTest, AProgramThatNeverAsksIsSavedOnceAllItsRegularSeriesAre) {
  const auto session = open();
  const auto write = [&](const char* series, std::uint64_t version) {
    const RegionData region = region_of("u", state(*session, version));
    EXPECT_OK(session->checkpoint(series, version, {&region, 1}));
    EXPECT_OK(session->wait());
  };
  write("mesh", 0);
  for (const std::uint64_t version : {1, 2}) {
    for (const char* const series : {"fields", "particles"}) write(series, version);
  }
  ASSERT_OK(mailbox.post({}));
  while (!*session->due()) std::this_thread::sleep_for(1ms);
  const auto report_of = [&](const char* series) {
    for (;; std::this_thread::sleep_for(1ms)) {
      Report report = mailbox.read_reports().at(0);
      if (report.version && report.version->version == 3 && report.version->series == series)
        return report;
    }
  };
  write("fields", 3);
  EXPECT_FALSE(report_of("fields").is_saved);
  write("particles", 3);
  while (!report_of("particles").is_saved) std::this_thread::sleep_for(1ms);
}

TEST_F(StopTest, TheTimeLimitStopsAJobWithNoSupervisor) {
  ::unsetenv(mailbox_variable);
  static FakeClock clock;
  environment.clock = &clock;
  settings.time_limit = settings.interval = 1h;
  const auto session = open();
  for (int minute = 0; minute < 57; ++minute) {
    EXPECT_FALSE(*session->should_stop());
    clock.advance(1min);
  }
  clock.advance(2min + 35s);
  step_until_stopped(*session);
}

TEST_F(StopTest, SignalsStopItOnlyOnceItHasAsked) {
  const auto handler = [] {
    struct sigaction action {};
    ::sigaction(SIGTERM, nullptr, &action);
    return action.sa_handler;
  };
  const auto session = open();
  EXPECT_EQ(handler(), SIG_DFL);
  EXPECT_FALSE(*session->should_stop());
  ASSERT_EQ(::raise(SIGUSR1), 0);
  EXPECT_TRUE(*session->should_stop());
  EXPECT_OK(session->close());
  EXPECT_EQ(handler(), SIG_DFL);
}

TEST_F(StopTest, ASignalStillEndsAForkedChild) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer holds back signals in the child of a threaded process";
#endif
  const auto session = open();
  EXPECT_FALSE(*session->should_stop());
  const pid_t child = ::fork();
  if (child == 0) ::_exit(::raise(SIGTERM));
  int status = 0;
  ::waitpid(child, &status, 0);
  EXPECT_TRUE(WIFSIGNALED(status));
}

TEST_F(StopTest, APreemptedJobGivesBackItsPagesAndItsSlotsAndIsSavedWhole) {
  static FakeClock clock;
  environment.clock = &clock;
  size = 6 * mib;
  auto session = open();
  ASSERT_OK(save(*session, 1));
  ASSERT_OK(mailbox.post({.gives_back = true}));
  while (!*session->should_stop()) std::this_thread::sleep_for(1ms);
  const RegionData region = region_of("u", state(*session, 2));
  const Status suspended = session->suspend([&] {
    return status_of(session->checkpoint("s", 2, {&region, 1}));
  });
  EXPECT_THAT(outcome_of(suspended), HasSubstr("didn't end it"));
  EXPECT_EQ(region.bytes[size / 2], std::byte{0});
  EXPECT_EQ(std::memcmp(region.bytes + mib, region.bytes + 4 * mib, mib), 0);
  EXPECT_THAT(files_below(sandbox.memory(), ".slot"), IsEmpty());
  EXPECT_TRUE(mailbox.read_reports().at(0).is_waiting);
  session.reset();
  EXPECT_EQ(restore(*open()), "version 2");
}

TEST_F(StopTest, WithAnotherSessionOpenNoMemoryIsGivenBack) {
  ASSERT_OK(mailbox.post({.gives_back = true}));
  const auto one = open();
  const auto other = open();
  EXPECT_OK(suspend_at(*one, step_until_stopped(*one)));
}

TEST(GiveBack, SparesWhatOverlapsAndThePagesAtTheEdges) {
  Bytes memory(mib, std::byte{1});
  const auto part = [&](std::size_t from, std::size_t to) {
    return ByteView(memory).subspan(from * kib + 1, (to - from) * kib);
  };
  const std::vector<ByteView> buffers{part(400, 500), part(0, 256), part(300, 700), part(600, 900)};
  const GiveBack pages(buffers);
  for (std::size_t index = 0; index < buffers.size(); ++index) pages.release(index, buffers[index]);
  EXPECT_EQ(memory[0], std::byte{1});
  EXPECT_EQ(memory[128 * kib], std::byte{0});
  EXPECT_EQ(std::count(memory.begin() + 256 * kib + 1, memory.end(), std::byte{0}), 0);
}

}  // namespace
}  // namespace perdure
