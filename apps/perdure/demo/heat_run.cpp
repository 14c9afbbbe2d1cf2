#include "demo/heat_run.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <deque>

#include "base/text.hpp"
#include "base/units.hpp"
#include "demo/environment.hpp"
#include "demo/rank_memory.hpp"
#include "system/child_process.hpp"
#include "system/interruption.hpp"
#include "system/process_tree.hpp"

namespace perdure::cli {
namespace {

constexpr Duration between_solver_looks = std::chrono::milliseconds(10);
/// An interruption may end the ranks at any time, so their memory is noted all along.
constexpr Duration between_surveys = std::chrono::milliseconds(200);
constexpr Duration longest_silence = std::chrono::minutes(2);
constexpr std::size_t lines_quoted = 20;

std::vector<std::string> command_for(const HeatJob& job) {
  std::vector<std::string> command{job.launcher, "-n", std::to_string(job.ranks), job.solver};
  command.insert(command.end(), {"--size", std::to_string(job.size)});
  command.insert(command.end(), {"--steps", std::to_string(job.steps)});
  command.insert(command.end(), {"--every", std::to_string(job.every)});
  if (!job.output.empty()) command.insert(command.end(), {"--output", job.output});
  return command;
}

void take_in(std::string_view line, HeatOutcome& outcome) {
  const std::vector<std::string_view> words = split(trimmed(line), ' ');
  if (line.starts_with("resumed at step ")) {
    outcome.resumed_at = whole_number<std::uint64_t>(words.back());
  } else if (line.starts_with("checkpoint at step ")) {
    outcome.last_checkpoint = whole_number<std::uint64_t>(words.back()).value_or(0);
  } else if (line.starts_with("finished step ") && words.size() >= 7) {
    outcome.checksum = words[4];
    outcome.seconds = std::strtod(std::string(words[6]).c_str(), nullptr);
  }
}

/// Not the daemon, which is to outlive them, nor the launcher, which is to clean up after them.
std::vector<pid_t> find_ranks(pid_t launcher, const std::string& solver) {
  std::vector<pid_t> ranks = descendants_of(launcher);
  std::erase_if(ranks, [&](pid_t process) { return !runs_program(process, solver); });
  return ranks;
}

Error job_failure(const HeatJob& job, std::string_view how, const std::deque<std::string>& lines) {
  Error error = make_error(ErrorKind::io, "the solver, run by {}, {}", job.launcher, how);
  if (!lines.empty()) error.message += "; its last output was:";
  for (const std::string& line : lines) error.message += "\n  " + line;
  return error;
}

}  // namespace

Result<HeatOutcome> run_heat(const HeatJob& job, const Workspace& workspace) {
  RankMemory memory;
  PERDURE_ASSIGN(
      ChildProcess launcher,
      ChildProcess::start(command_for(job),
                          demo_environment(workspace, {"PERDURE_PERSISTENT=" + job.store})));
  HeatOutcome outcome;
  std::deque<std::string> last_lines;
  Instant last_heard = real_clock().now();
  Instant next_survey = last_heard;
  std::optional<Instant> kill_time;
  while (!launcher.outcome()) {
    if (was_interrupted()) return Error{ErrorKind::io, "interrupted"};
    for (std::string& line : launcher.read_lines(between_solver_looks)) {
      take_in(line, outcome);
      last_heard = real_clock().now();
      last_lines.push_back(std::move(line));
      if (last_lines.size() > lines_quoted) last_lines.pop_front();
    }
    const Instant now = real_clock().now();
    if (!kill_time && job.kill_after_step && outcome.last_checkpoint >= *job.kill_after_step) {
      kill_time = now + job.kill_delay;
    }
    const bool kill_now = kill_time && now >= *kill_time && outcome.killed.empty();
    if ((kill_now || now >= next_survey) && !launcher.outcome()) {
      next_survey = now + between_surveys;
      const std::vector<pid_t> ranks = find_ranks(launcher.pid(), job.solver);
      memory.note(ranks);
      if (kill_now) {
        for (const pid_t rank : ranks) ::kill(rank, SIGKILL);
        outcome.killed = ranks;
      }
    }
    if (now - last_heard > longest_silence) {
      return job_failure(job, "said nothing for " + format_duration(longest_silence), last_lines);
    }
  }
  const int status = launcher.outcome().value_or(0);
  if (!outcome.killed.empty() || (status == 0 && !outcome.checksum.empty())) return outcome;
  return job_failure(job, fmt::format("ended with status {} before it had finished", status),
                     last_lines);
}

}  // namespace perdure::cli
