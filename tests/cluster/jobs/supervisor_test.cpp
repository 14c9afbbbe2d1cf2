// The real supervisor and job folder, with a simulated job on a fake clock.

#include "cluster/jobs/supervisor.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <random>

#include "cluster/jobs/petition.hpp"
#include "support/fake_clock.hpp"
#include "support/sandbox.hpp"

namespace perdure::jobs {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

Duration seconds_as_time(double seconds) { return Duration(std::llround(seconds * 1e9)); }

/// Steps for ever. Ordered to, it ends its step and saves all its bytes.
class SimulatedJob final : public Workload {
 public:
  explicit SimulatedJob(Clock& clock) : clock_(clock) {}

  Duration step = 100ms;
  std::uint64_t bytes = gib;
  std::uint64_t speed = 500 * mib;
  bool hangs = false;
  bool has_finished = false;
  int launches = 0;
  std::optional<Instant> gone_at;
  std::function<void()> before_look = [] {};

  Duration saving_time() const { return step + writing_time(); }
  Duration dying_time() const { return seconds_as_time(0.2 * static_cast<double>(bytes) / gib); }

  Status launch(const std::string& /*mailbox*/) override {
    ++launches;
    launched_ = clock_.now();
    saved_at_ = gone_at = std::nullopt;
    return {};
  }
  std::optional<int> exit_status() override {
    before_look();
    if (has_finished) return 0;
    if (is_saved() && !gone_at) gone_at = *saved_at_ + dying_time();
    if (!gone_at || clock_.now() < *gone_at) return std::nullopt;
    return is_saved() ? exit_suspended : 128 + SIGKILL;
  }
  std::vector<Report> reports() override {
    if (has_finished) return {};
    Report report{.written = clock_.wall(), .has_stopped = is_saved(), .is_saved = is_saved()};
    report.pace = {.stops_itself = true,
                   .shortest_step = step,
                   .longest_step = step,
                   .last_step = clock_.wall() - (clock_.now() - launched_) % step,
                   .bytes = bytes,
                   .tiers = {{"persistent", false, true, speed}}};
    if (is_saved()) report.version = {"job", 1, clock_.wall()};
    return {report};
  }
  std::uint64_t memory() override { return bytes; }
  Status give(const Order& /*order*/) override {
    const Instant now = clock_.now();
    if (!hangs) saved_at_ = now + step - (now - launched_) % step + writing_time();
    return {};
  }
  void signal(Signal /*signal*/) override {}
  bool kill(bool /*launchers_too*/) override {
    if (!is_saved()) saved_at_.reset();
    if (!gone_at) gone_at = clock_.now() + dying_time();
    return clock_.now() >= *gone_at;
  }
  Drain drain() override { return {.is_done = true}; }

 private:
  Duration writing_time() const {
    return seconds_as_time(static_cast<double>(bytes) / static_cast<double>(speed));
  }
  bool is_saved() const { return saved_at_ && clock_.now() >= *saved_at_; }

  Clock& clock_;
  Instant launched_;
  std::optional<Instant> saved_at_;
};

/// A supervisor, and things that happen to it at set times.
struct Scene {
  Sandbox sandbox;
  FakeClock clock;
  SimulatedJob job{clock};
  Supervision supervision{.status = {.supervisor = Signer::of(::getpid()), .owner = ::geteuid()},
                          .interval = 20ms};
  JobFolder folder = *JobFolder::claim(sandbox.memory(), "job", {}, supervision.status, clock);
  std::multimap<Duration, std::function<void()>> events;
  std::optional<Signal> signal;

  std::unique_ptr<Petition> ask(Duration deadline, bool preempts = false) {
    auto petition =
        std::make_unique<Petition>(folder, clock, Request{deadline, clock.wall(), preempts});
    EXPECT_OK(petition->send());
    return petition;
  }
  JobStatus status() { return *folder.status(clock.wall()); }

  int run() {
    supervision.say = [](const std::string&) {};
    supervision.take_signal = [&] {
      while (!events.empty() && Instant(events.begin()->first) <= clock.now()) {
        events.extract(events.begin()).mapped()();
      }
      return std::exchange(signal, std::nullopt);
    };
    return *supervise(folder, job, clock, supervision);
  }
};

TEST(Supervisor, InSeededTrialsNoDeadlineIsMissedAndTwiceTheTimeLosesNothing) {
  std::map<SuspendPlan::Action, int> plans;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const auto between = [&](double least, double most) {
      return least * std::pow(most / least, static_cast<double>(random() >> 11) * 0x1p-53);
    };
    Scene scene;
    SimulatedJob& job = scene.job;
    job.step = seconds_as_time(between(0.01, 3));
    job.bytes = static_cast<std::uint64_t>(between(0.05, 8) * gib);
    job.speed = static_cast<std::uint64_t>(between(0.3, 5) * gib);
    job.hangs = seed % 8 == 0;
    const double slack = between(0.1, 4);
    const Duration deadline =
        1s + job.dying_time() * 5 / 4 + seconds_as_time(slack * to_seconds(job.saving_time()));
    std::unique_ptr<Petition> petition;
    Instant asked;
    scene.events.emplace(seconds_as_time(between(1, 4)), [&] {
      asked = scene.clock.now();
      petition = scene.ask(deadline);
    });
    ASSERT_EQ(scene.run(), exit_suspended);
    const Suspension outcome = *(**petition->look()).suspension;
    EXPECT_LE(*job.gone_at, asked + deadline);
    EXPECT_LE(outcome.took, deadline);
    EXPECT_TRUE(outcome.is_saved || job.hangs || slack < 2);
    EXPECT_EQ(outcome.lost == 0s, outcome.is_saved);
    ++plans[outcome.plan.action];
  }
  EXPECT_GT(plans[SuspendPlan::Action::give_up], 10);
  EXPECT_GT(plans[SuspendPlan::Action::save_now], 50);
}

TEST(Supervisor, ASignalHasItsOwnDeadlineAlsoDuringALongerSuspend) {
  Scene scene;
  scene.job.hangs = true;
  scene.supervision.recipe.signal_deadline = 5s;
  std::unique_ptr<Petition> petition;
  scene.events.emplace(500ms, [&] { petition = scene.ask(1h); });
  scene.events.emplace(1s, [&] { scene.signal = {SIGUSR1}; });
  EXPECT_EQ(scene.run(), exit_suspended);
  EXPECT_THAT(to_seconds(scene.job.gone_at->time_since_epoch()), testing::DoubleNear(5.5, 0.6));
}

TEST(Supervisor, APreemptionCanBeHurried) {
  Scene scene;
  scene.job.hangs = true;
  std::unique_ptr<Petition> petition;
  scene.events.emplace(500ms, [&] { petition = scene.ask(1h, /*preempts=*/true); });
  scene.events.emplace(1s, [&] { EXPECT_TRUE(petition->hurry(5s).ok()); });
  scene.events.emplace(2s, [&] { EXPECT_TRUE(petition->hurry(1min).ok()); });
  scene.events.emplace(8s, [&] { scene.signal = {SIGTERM}; });
  EXPECT_EQ(scene.run(), exit_suspended);
  EXPECT_THAT(to_seconds(scene.job.gone_at->time_since_epoch()), testing::DoubleNear(5.5, 0.6));
}

TEST(Supervisor, TheTimeLimitBeginsASuspendLateButInTime) {
  Scene scene;
  scene.supervision.allocation = find_allocation(1min, scene.clock.wall());
  EXPECT_EQ(scene.run(), exit_suspended);
  EXPECT_TRUE(scene.status().suspension->is_saved);
  EXPECT_THAT(to_seconds(scene.job.gone_at->time_since_epoch()), testing::DoubleNear(50, 5));
}

TEST(Supervisor, OfTwoRequestsAtOnceOneIsRefused) {
  Scene scene;
  std::vector<std::unique_ptr<Petition>> petitions;
  for (int count = 0; count < 2; ++count) {
    scene.events.emplace(1s, [&] { petitions.push_back(scene.ask(1min)); });
  }
  EXPECT_EQ(scene.run(), exit_suspended);
  EXPECT_THAT((std::vector{outcome_of(petitions[0]->look()), outcome_of(petitions[1]->look())}),
              testing::UnorderedElementsAre("ok", HasSubstr("already being suspended")));
}

TEST(Supervisor, APreemptionFromAnotherHostLastsUntilItIsNoLongerRenewed) {
  Scene scene;
  scene.events.emplace(1s, [&] {
    const WallTime now = scene.clock.wall();
    EXPECT_OK(scene.folder.send("lease", {1min, now, true, now, {Signer{"login", 1, 1}}}));
  });
  scene.events.emplace(55s, [&] { EXPECT_EQ(scene.status().state, JobState::preempted); });
  scene.events.emplace(65s, [&] {
    EXPECT_EQ(scene.status().state, JobState::running);
    scene.signal = {SIGTERM};
  });
  EXPECT_EQ(scene.run(), exit_suspended);
  EXPECT_EQ(scene.job.launches, 2);
}

TEST(Supervisor, OneThatWasTakenForLostEndsItsJob) {
  Scene scene;
  scene.events.emplace(1s, [&] {
    EXPECT_OK(scene.folder.publish({.supervisor = {"far", 1, 1}}));
    EXPECT_OK(JobFolder::claim(scene.sandbox.memory(), "job", {}, {}, scene.clock));
  });
  EXPECT_EQ(scene.run(), exit_suspended);
  EXPECT_TRUE(scene.job.gone_at);
}

TEST(Supervisor, AJobThatEndsJustAsItIsAskedHasFinished) {
  Scene scene;
  scene.events.emplace(1s, [&] {
    scene.job.has_finished = true;
    scene.signal = {SIGTERM};
  });
  EXPECT_EQ(scene.run(), 0);
}

TEST(Supervisor, ASignalThatEndsTheJobBeforeItIsTakenIsNoCrash) {
  for (const int number : {SIGINT, SIGTERM}) {
    Scene scene;
    scene.supervision.recipe.retries = 1;
    scene.job.before_look = [&] {
      if (scene.job.gone_at) return;
      scene.job.gone_at = scene.clock.now();
      scene.signal = {number, /*is_from_terminal=*/true};
    };
    EXPECT_EQ(scene.run() == exit_suspended, number == SIGTERM);
    EXPECT_EQ(scene.job.launches, 1);
  }
}

TEST(Supervisor, AnInterruptThatTheJobOutlivesIsForgotten) {
  Scene scene;
  std::unique_ptr<Petition> petition;
  scene.events.emplace(1s, [&] { scene.signal = {SIGHUP}; });
  scene.events.emplace(70s, [&] { petition = scene.ask(1min, /*preempts=*/true); });
  scene.events.emplace(80s, [&] { petition.reset(); });
  scene.events.emplace(85s, [&] { scene.job.has_finished = true; });
  EXPECT_EQ(scene.run(), 0);
  EXPECT_EQ(scene.job.launches, 2);
}

TEST(Petition, GivesUpOnASupervisorThatDoesNotAnswer) {
  Scene scene;
  const auto petition = scene.ask(10s);
  EXPECT_EQ(*petition->look(), std::nullopt);
  scene.clock.advance(20s);
  EXPECT_THAT(outcome_of(petition->look()), HasSubstr("doesn't answer"));
}

TEST(JobFolder, AJobOnAnotherHostKeepsItsNameUntilItHasBeenSilentOrIsRequeued) {
  const Sandbox sandbox;
  FakeClock clock;
  const auto claim = [&](const char* allocation, std::uint32_t requeues) {
    const JobStatus status{
        .supervisor = {"n1", 1, 1}, .scheduler_job = allocation, .requeues = requeues};
    const Instant start = clock.now();
    EXPECT_OK(JobFolder::claim(sandbox.disk(), "job", {}, status, clock));
    return clock.now() - start;
  };
  EXPECT_EQ(claim("7", 0), 0s);
  EXPECT_EQ(claim("7", 1), 0s);
  EXPECT_EQ(claim("7", 1), 60s);
  EXPECT_EQ(claim("8", 2), 60s);
  EXPECT_THAT(files_below(sandbox.disk(), "status"), testing::SizeIs(1));
}

TEST(JobFolder, OnlyJobsThatFinishedLongAgoAreForgotten) {
  const Sandbox sandbox;
  FakeClock clock;
  for (const JobState state : {JobState::finished, JobState::suspended, JobState::failed}) {
    const JobStatus status{.state = state, .owner = ::geteuid()};
    ASSERT_OK(JobFolder::claim(sandbox.disk(), std::string(name_of(state)), {}, status, clock));
  }
  forget_finished_jobs(sandbox.disk(), clock.wall() + 24h);
  EXPECT_THAT(*list_jobs(sandbox.disk()), testing::SizeIs(3));
  forget_finished_jobs(sandbox.disk(), clock.wall() + 1000h);
  EXPECT_THAT(*list_jobs(sandbox.disk()), testing::ElementsAre("failed", "suspended"));
}

}  // namespace
}  // namespace perdure::jobs
