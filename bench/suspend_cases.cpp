// Whether suspends keep their deadlines, and how soon a job starts that preempts another.

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "base/environment.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cases.hpp"
#include "launcher.hpp"
#include "stepping_job.hpp"
#include "system/child_process.hpp"
#include "system/process_tree.hpp"
#include "system/programs.hpp"
#include "trial.hpp"

namespace perdure::bench {
namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::string>;

constexpr std::uint64_t never_ending = UINT32_MAX;
constexpr std::uint64_t preemption_cap = 200'000'000;

/// A command that is running, and all that it has printed.
struct Running {
  cli::ChildProcess child;
  Words lines;

  void read(Duration patience = 0s) {
    for (std::string& line : child.read_lines(patience)) lines.push_back(std::move(line));
  }
  /// The number in the last line that starts so.
  std::optional<std::uint64_t> last(std::string_view start) const {
    const auto line = std::find_if(lines.rbegin(), lines.rend(),
                                   [&](const std::string& one) { return one.starts_with(start); });
    return line == lines.rend() ? std::nullopt
                                : whole_number<std::uint64_t>(line->substr(start.size()));
  }
  bool mentions(std::string_view text) const {
    return std::ranges::any_of(
        lines, [&](const auto& line) { return line.find(text) != std::string::npos; });
  }
};

/// The folders of one job, whose store is the default one in its own.
class JobSite {
 public:
  static Result<JobSite> create(const Plan& plan) {
    PERDURE_ASSIGN(auto disk, TemporaryFolder::create(plan.folder));
    PERDURE_ASSIGN(auto memory, TemporaryFolder::create(plan.memory_folder));
    return JobSite(plan, std::move(disk), std::move(memory));
  }

  Status set(const Steps& steps) const { return write_steps(disk_.path(), steps); }
  Words job() const { return {*cli::find_companion("perdure-bench"), std::string(stepping_flag)}; }
  /// `command` as it is run in this site, with these settings.
  Words inside(Words command) const {
    Words words{"/usr/bin/env", "-C", disk_.path(), "PERDURE_JOBS_DIR=jobs",
                "PERDURE_STAGING_DIR=" + memory_.path()};
    words.insert(words.end(), settings.begin(), settings.end());
    words.insert(words.end(), command.begin(), command.end());
    return words;
  }
  Result<Running> start(Words command) const {
    PERDURE_ASSIGN(auto child,
                   cli::ChildProcess::start(inside(std::move(command)), environment_with({})));
    return Running{std::move(child)};
  }
  Result<Running> perdure(Words words, const Words& command = {}) const {
    const std::optional<std::string> program = cli::find_companion("perdure");
    if (!program) return Error{ErrorKind::not_found, "perdure is neither beside this nor in PATH"};
    words.insert(words.begin(), *program);
    if (!command.empty()) words.emplace_back("--");
    words.insert(words.end(), command.begin(), command.end());
    return start(std::move(words));
  }

  /// Reads until `is_done`, or without that until it has ended with `status`.
  Status follow(Running& running, const std::function<bool()>& is_done, int status = 0) const {
    for (const Instant start = real_clock().now(); !(is_done && is_done()); running.read(2ms)) {
      if (!is_done && running.child.outcome() == status) break;
      if (running.child.outcome() || is_interrupted() ||
          real_clock().now() - start > plan_.timeout) {
        return make_error(ErrorKind::io, "a command didn't get as far as it should: {}",
                          running.lines.empty() ? "it printed nothing" : running.lines.back());
      }
    }
    return {};
  }
  Status expect_result(Running& running, const Steps& steps) const {
    PERDURE_TRY(follow(running, {}));
    if (running.mentions(expected_result(steps))) return {};
    return Error{ErrorKind::damaged, "a job that was resumed has ended with another result"};
  }

  Words settings;

 private:
  JobSite(const Plan& plan, TemporaryFolder disk, TemporaryFolder memory)
      : plan_(plan), disk_(std::move(disk)), memory_(std::move(memory)) {}

  const Plan& plan_;
  TemporaryFolder disk_;
  TemporaryFolder memory_;
};

struct DeadlineTrial {
  Steps steps;
  std::uint64_t speed = 0;
  double warm_up_s = 0;
  double interval_s = 0;
  double slack = 0;  ///< The time that the deadline leaves, over the time that saving takes.

  double saving_s() const {
    return static_cast<double>(steps.step_us) / 1e6 +
           static_cast<double>(steps.bytes) / static_cast<double>(speed);
  }
  double deadline_s() const {
    return 1 + 0.25 * static_cast<double>(steps.bytes) / gib + slack * saving_s();
  }
};

DeadlineTrial draw_trial(std::uint64_t seed, const Plan& plan) {
  std::mt19937_64 random(seed);
  const auto between = [&](double least, double most) {
    return least * std::pow(most / least, static_cast<double>(random() >> 11) * 0x1p-53);
  };
  const auto whole = [&](double least, double most) {
    return static_cast<std::uint64_t>(between(least, most));
  };
  const auto largest = static_cast<double>(plan.size) / 8;
  DeadlineTrial trial{
      {round_up(whole(largest / 32, largest), 8), whole(1, 101), whole(5e3, 2e5), never_ending}};
  trial.speed = whole(20e6, 400e6);
  trial.warm_up_s = between(0.5, 2.5);
  trial.interval_s = between(0.1, 1);
  trial.slack = between(0.1, 40);
  if (seed % 10 == 9) {
    trial.steps.hangs_at = 3;
    trial.slack = std::min(trial.slack, 2.0);
  }
  return trial;
}

Status run_deadline_trial(const Plan& plan, DeadlineTrial trial, Samples& tally) {
  PERDURE_ASSIGN(JobSite site, JobSite::create(plan));
  const cli::DescendantGuard descendants;
  site.settings = {fmt::format("PERDURE_PERSISTENT_BANDWIDTH={}", trial.speed),
                   fmt::format("PERDURE_INTERVAL={:.3f}s", trial.interval_s)};
  PERDURE_TRY(site.set(trial.steps));
  PERDURE_ASSIGN(Running job, site.perdure({"run", "--job", "batch"}, site.job()));
  const Instant launched = real_clock().now();
  PERDURE_TRY(site.follow(job, [&] {
    return job.last("step ") >= 3U && to_seconds(real_clock().now() - launched) >= trial.warm_up_s;
  }));

  const Instant asked = real_clock().now();
  const std::string deadline = fmt::format("{:.3f}s", trial.deadline_s());
  PERDURE_ASSIGN(Running suspend,
                 site.perdure({"suspend", "batch", "--deadline", deadline, "--json"}));
  PERDURE_TRY(site.follow(suspend, [&] { return suspend.child.outcome().has_value(); }));
  const double seconds = to_seconds(real_clock().now() - asked);
  const std::vector<pid_t> left = cli::descendants_of(job.child.pid());
  const bool is_gone = std::ranges::count(left, "perdure-bench", cli::process_name) == 0;
  if (seconds > trial.deadline_s() || !is_gone || suspend.child.outcome() != 0)
    tally.add("missed", 1);
  for (const char* const plan_name : {"save_now", "pre_copy", "give_up"}) {
    if (suspend.mentions(plan_name)) tally.add(plan_name, 1);
  }
  if (!suspend.mentions("\"staged_bytes\": 0")) tally.add("staged", 1);
  PERDURE_TRY(site.follow(job, {}, 75));

  const std::uint64_t reached = *job.last("step ");
  const bool had_time = trial.slack >= 2 && std::exchange(trial.steps.hangs_at, 0) == 0;
  trial.steps = {trial.steps.bytes, trial.steps.percent, 0, reached + 2};
  PERDURE_TRY(site.set(trial.steps));
  PERDURE_ASSIGN(Running resumed, site.perdure({"resume", "batch"}));
  PERDURE_TRY(site.expect_result(resumed, trial.steps));
  const auto lost = static_cast<double>(reached - *resumed.last("started "));
  if (had_time) tally.add("lost_with_time", lost);
  if (lost > 0) tally.add("fell_back", 1);
  return {};
}

/// Until the urgent job has its state.
Status time_urgent_start(const Plan& plan, const JobSite& urgent_site, std::uint64_t budget,
                         bool preempts, Samples& samples) {
  PERDURE_ASSIGN(JobSite site, JobSite::create(plan));
  const cli::DescendantGuard descendants;
  site.settings = {fmt::format("PERDURE_PERSISTENT_BANDWIDTH={}", preemption_cap),
                   "PERDURE_STAGING_SIZE=16MiB"};
  Steps steps{plan.size, 1, 20'000, never_ending};
  PERDURE_TRY(site.set(steps));
  PERDURE_ASSIGN(Running batch, site.perdure({"run", "--job", "batch"}, site.job()));
  PERDURE_TRY(site.follow(batch, [&] { return batch.last("step ") >= 10U; }));
  steps.last = *batch.last("step ") + 50;
  steps.step_us = 0;
  PERDURE_TRY(site.set(steps));

  const Instant asked = real_clock().now();
  const Words command = urgent_site.inside(urgent_site.job());
  if (!preempts) {
    PERDURE_ASSIGN(Running suspend, site.perdure({"suspend", "batch", "--deadline", "1h"}));
    PERDURE_TRY(site.follow(suspend, {}));
  }
  const Words preempt{"preempt", "batch", "--deadline", "1h", "--memory", std::to_string(budget)};
  PERDURE_ASSIGN(Running urgent, preempts ? site.perdure(preempt, command) : site.start(command));
  std::uint64_t peak = 0;
  PERDURE_TRY(site.follow(urgent, [&] {
    std::uint64_t sum = 0;
    for (const pid_t process : cli::descendants_of(::getpid())) {
      if (cli::process_name(process) == "perdure-bench") sum += resident_bytes(process);
    }
    peak = std::max(peak, sum);
    return urgent.last("started ").has_value();
  }));
  samples.add(preempts ? "preempt" : "in_turn", to_seconds(real_clock().now() - asked));
  PERDURE_TRY(urgent_site.expect_result(urgent, {plan.size, 1, 0, 1}));
  if (!preempts) return {};
  samples.add("memory", static_cast<double>(peak));
  return site.expect_result(batch, steps);
}

}  // namespace

Status run_suspend(const Plan& plan, Section& section) {
  const std::uint64_t trials = plan.quick ? 2 : 100;
  section.title = fmt::format("{} seeded trials, of up to {}", trials, format_size(plan.size / 8));
  Samples tally;
  for (std::uint64_t seed = 0; seed < trials; ++seed) {
    const Status done = run_deadline_trial(plan, draw_trial(seed, plan), tally);
    if (!done.ok()) return done.error().within(fmt::format("seed {}", seed));
  }
  const auto count = [&](const char* measure, double value) {
    section.add({.measure = measure, .perdure = {value}, .unit = Unit::count});
  };
  const auto times = [&](const char* name) { return static_cast<double>(tally[name].size()); };
  const std::vector<double> lost = tally["lost_with_time"];
  count("Deadlines missed", times("missed"));
  count("Left a flush going", times("staged"));
  count("Ended bit for bit", static_cast<double>(trials));
  count("Had twice the time", times("lost_with_time"));
  count("  most steps lost", lost.empty() ? 0 : *std::max_element(lost.begin(), lost.end()));
  count("Saved at once", times("save_now"));
  count("Pre-copied", times("pre_copy"));
  count("Given up", times("give_up"));
  count("Fell back", times("fell_back"));
  section.notes.emplace_back("The targets are no deadline missed, and at most one step lost.");
  return {};
}

Status run_preempt(const Plan& plan, Section& section) {
  section.title =
      fmt::format("two jobs of {}, on tiers capped at 200 MB/s", format_size(plan.size));
  if (const std::string why = shortage_of(plan, {3 * plan.size, 0, 3 * plan.size}); !why.empty()) {
    section.notes.push_back(fmt::format("Skipped: {}.", why));
    return {};
  }
  PERDURE_ASSIGN(JobSite urgent, JobSite::create(plan));
  urgent.settings = {"PERDURE_STAGING_SIZE=16MiB", "PERDURE_PERSISTENT_BANDWIDTH=none"};
  {
    const cli::DescendantGuard descendants;
    PERDURE_TRY(urgent.set({plan.size, 1, 0, 1, 0, 0, true}));
    PERDURE_ASSIGN(Running first, urgent.start(urgent.job()));
    PERDURE_TRY(urgent.follow(first, {}));
  }
  PERDURE_TRY(urgent.set({plan.size, 1, 0, 1, 0, preemption_cap}));
  // Either way it reads its checkpoint once.
  urgent.settings.emplace_back("PERDURE_CHECK_FIRST=false");
  const std::uint64_t budget = plan.size + 128 * mib;
  Samples samples;
  for (int round = 0; round < plan.rounds; ++round) {
    for (const bool preempts : {false, true}) {
      PERDURE_TRY(time_urgent_start(plan, urgent, budget, preempts, samples));
    }
  }
  const std::vector<double> peaks = samples["memory"];
  const double limit = static_cast<double>(plan.size) / preemption_cap;
  if (median(samples["in_turn"]) < 1.95 * limit && plan.size >= target_size) {
    section.notes.emplace_back("Suspending and loading beat the caps, so the data was compressed.");
  }
  section.add({"Urgent job starts", samples["preempt"], "suspend, then load", samples["in_turn"],
               Ratio::times_shorter, 1.7});
  section.add({"Urgent job starts", samples["preempt"], "one pass at the cap", {limit}});
  section.add({"Both jobs' memory",
               {*std::max_element(peaks.begin(), peaks.end())},
               "the budget",
               {static_cast<double>(budget)},
               Ratio::times_longer,
               1.0,
               Unit::bytes});
  return {};
}

}  // namespace perdure::bench
