#include "demo/story.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "base/units.hpp"
#include "demo/heat_run.hpp"
#include "output/phrases.hpp"
#include "output/version_list.hpp"
#include "system/process_tree.hpp"

namespace perdure::cli {
namespace {

constexpr std::uint32_t plate_size = 1024;
constexpr std::uint64_t trial_steps = 100;
constexpr double seconds_per_run = 2.5;
constexpr std::uint64_t checkpoints = 6;
constexpr std::uint64_t checkpoints_before_kill = 3;
constexpr int most_takes = 3;

constexpr std::string_view store_name = "store";
constexpr std::string_view story_indent = "   ";

/// From a short trial, so that a run is long enough to be killed halfway on any machine.
Result<std::uint64_t> choose_interval(HeatJob job, const Workspace& workspace) {
  job.steps = trial_steps;
  job.store = workspace.path("trial");
  PERDURE_ASSIGN(const HeatOutcome trial, run_heat(job, workspace));
  const double steps = trial_steps * seconds_per_run / std::max(trial.seconds, 1e-3);
  const auto every = static_cast<std::uint64_t>(steps) / checkpoints;
  return every < 10 ? every + 1 : round_down(every, 10);
}

Status list_store(const HeatJob& job, const Workspace& workspace) {
  const Settings settings{.persistent = job.store, .staging_dir = workspace.shared_memory()};
  PERDURE_ASSIGN(const StoreAddress address, locate_store(settings, {}, IfMissing::fail));
  const Store store(address);
  PERDURE_ASSIGN(const auto entries, read_catalogue(store, {"heat"}));
  std::vector<ListedVersion> versions;
  for (const CatalogueEntry& entry : entries) {
    if (entry.state == WriteState::complete)
      versions.push_back({entry, summarise_write(store, entry)});
  }
  print_versions(versions, /*with_state=*/false, story_indent);
  return {};
}

Result<std::string> read_output(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  if (bytes.empty()) return make_error(ErrorKind::io, "the solver left no result in {}", path);
  return bytes;
}

Result<Exit> compare_outputs(const std::string& undisturbed, const std::string& resumed) {
  PERDURE_ASSIGN(const std::string expected, read_output(undisturbed));
  PERDURE_ASSIGN(const std::string actual, read_output(resumed));
  fmt::print("\n4. Compare the two results, byte by byte.\n");
  if (actual == expected) {
    fmt::print("{}They are identical: all {}.\n", story_indent, format_size(expected.size()));
    return Exit::success;
  }
  fmt::print("{}They DIFFER, first at byte {}.\n", story_indent,
             std::ranges::mismatch(expected, actual).in1 - expected.begin());
  return Exit::negative;
}

Result<HeatOutcome> run_undisturbed(HeatJob job, const Workspace& workspace) {
  fmt::print("\n1. Run {} steps undisturbed.\n", job.steps);
  job.every = 0;
  job.store = workspace.path("trial");
  job.output = workspace.path("undisturbed.bin");
  PERDURE_ASSIGN(HeatOutcome outcome, run_heat(job, workspace));
  fmt::print("{}Finished in {:.1f} s, with checksum {}.\n", story_indent, outcome.seconds,
             outcome.checksum);
  return outcome;
}

/// False if the run reached its last checkpoint before the kill, which would prove nothing.
Result<bool> run_and_kill(HeatJob job, double seconds, const Workspace& workspace) {
  fmt::print("\n2. Run it again with a checkpoint every {}, and kill it halfway.\n",
             counted(job.every, "step"));
  job.kill_after_step = checkpoints_before_kill * job.every;
  job.kill_delay =
      std::chrono::round<Duration>(std::chrono::duration<double>(seconds / checkpoints / 4));
  PERDURE_ASSIGN(const HeatOutcome outcome, run_heat(job, workspace));
  if (outcome.killed.empty() || outcome.last_checkpoint == job.steps) return false;
  std::vector<std::string> pids;
  pids.reserve(outcome.killed.size());
  for (const int pid : outcome.killed) pids.push_back(std::to_string(pid));
  fmt::print("{}Sent SIGKILL to its ranks (pids {}) after step {}. `perdure ls` shows:\n\n",
             story_indent, first_few(pids), outcome.last_checkpoint);
  PERDURE_TRY(list_store(job, workspace));
  return true;
}

Result<Exit> resume_and_compare(const HeatJob& job, const Workspace& workspace) {
  fmt::print("\n3. Run the same command once more.\n");
  PERDURE_ASSIGN(const HeatOutcome outcome, run_heat(job, workspace));
  if (!outcome.resumed_at) {
    fmt::print("{}It did NOT resume: it started from the beginning.\n", story_indent);
    return Exit::negative;
  }
  fmt::print("{}Resumed at step {}, and finished in {:.1f} s with checksum {}.\n", story_indent,
             *outcome.resumed_at, outcome.seconds, outcome.checksum);
  return compare_outputs(workspace.path("undisturbed.bin"), job.output);
}

}  // namespace

Result<Exit> tell_story(const DemoOptions& options) {
  PERDURE_ASSIGN(const auto workspace, Workspace::create());
  const DescendantGuard descendants;  // Ends the daemon before the folders are deleted.
  HeatJob job{options.launcher, options.solver, options.ranks, plate_size};
  fmt::print("An MPI heat solver on a {0} x {0} plate, with {1} ranks, survives being killed.\n",
             job.size, job.ranks);
  PERDURE_ASSIGN(job.every, choose_interval(job, *workspace));
  job.store = workspace->path(store_name);
  job.output = workspace->path("resumed.bin");

  for (int take = 0; take < most_takes; ++take, job.every *= 4) {
    job.steps = checkpoints * job.every;
    PERDURE_ASSIGN(const HeatOutcome undisturbed, run_undisturbed(job, *workspace));
    PERDURE_ASSIGN(const bool killed, run_and_kill(job, undisturbed.seconds, *workspace));
    if (killed) {
      if (options.keep_store) workspace->keep(store_name);
      Result<Exit> exit = resume_and_compare(job, *workspace);
      if (options.keep_store)
        fmt::print("\nThe store is kept. Try: perdure ls {}\n", shell_word(job.store));
      return exit;
    }
    fmt::print("{}It finished before it could be killed, so here is a longer one.\n", story_indent);
    descendants.end_all();
    std::filesystem::remove_all(job.store);
  }
  return make_error(ErrorKind::timeout,
                    "cannot kill the solver halfway: {} holds back its output, or runs its ranks "
                    "elsewhere; name another launcher with --mpiexec",
                    job.launcher);
}

}  // namespace perdure::cli
