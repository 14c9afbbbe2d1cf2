#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/host.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "demo/environment.hpp"
#include "demo/story.hpp"
#include "demo/transcript.hpp"
#include "output/phrases.hpp"
#include "output/whole_file.hpp"
#include "system/companion.hpp"
#include "system/process_tree.hpp"

namespace perdure::cli {
namespace {

using Words = std::vector<std::string>;

constexpr std::uint64_t steps_between_checkpoints = 500;
constexpr std::uint64_t endless = 1'000'000'000;
constexpr std::uint32_t most_hosts = 8;  ///< Of a simulated rack.

/// Each line of `nodes` names the node of a rank.
constexpr std::string_view node_script = R"(#!/bin/sh
node=$(sed -n "$((${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$PMIX_RANK}} + 1))p" nodes)
export PERDURE_FAILURE_DOMAIN=$node PERDURE_SCRATCH=$PWD/$node
export PERDURE_STAGING_DIR="$PERDURE_STAGING_DIR/$node"
mkdir -p "$PERDURE_SCRATCH" "$PERDURE_STAGING_DIR"
echo $$ >"$node.pid"
exec "$@"
)";

class FullStory {
 public:
  FullStory(DemoOptions options, std::string program, const Workspace& workspace,
            RankMemory& memory)
      : options_(std::move(options)),
        program_(std::move(program)),
        workspace_(workspace),
        memory_(memory) {}

  Result<Exit> tell() {
    announce("Compose a system from simulated racks.");
    PERDURE_TRY(write_files());
    PERDURE_ASSIGN(ShownCommand service,
                   start({"fabric", "serve", "--simulate", "--listen", ":0"}));
    PERDURE_TRY(service.await_line("serving"));
    PERDURE_TRY(run({"fabric", "apply", "demo.yaml"}));

    announce("Run a heat solver on it, with parity between its nodes, and fingerprints.");
    PERDURE_ASSIGN(
        ShownCommand job,
        start(with_solver({"run", "--job", "heat", "--on", "heat", "--retries", "1", "--"},
                          options_.ranks, endless)));
    PERDURE_TRY(await_checkpoints(job));
    PERDURE_TRY(disturb(job));

    announce("Suspend it, and let it finish on fewer ranks.");
    PERDURE_TRY(run({"suspend", "heat", "--deadline", "2min"}));
    PERDURE_ASSIGN(const std::string stopped, job.await_line("suspending at step "));
    PERDURE_TRY(job.finish(75));
    const std::uint64_t steps =
        round_down(whole_number<std::uint64_t>(stopped).value_or(0), steps_between_checkpoints) +
        2 * steps_between_checkpoints;
    PERDURE_TRY(run(with_solver({"resume", "heat", "--"}, options_.ranks - 1, steps)));
    return compare(steps);
  }

 private:
  void announce(std::string_view text) { fmt::print("\n{}. {}\n", ++acts_, text); }

  Status write_files() const {
    PERDURE_TRY(write_whole_file(
        "demo.yaml",
        fmt::format("systems:\n  heat:\n    devices: {{compute: {}}}\n    blocks: {}\n",
                    options_.ranks, gpu_)));
    PERDURE_TRY(write_whole_file("on-node", node_script));
    return write_nodes("node2");
  }

  Status write_nodes(const std::string& second) const {
    std::string lines = "node1\n" + second + '\n';
    for (std::uint32_t node = 3; node <= options_.ranks; ++node)
      lines += fmt::format("node{}\n", node);
    return write_whole_file("nodes", lines);
  }

  Words solver(std::uint64_t steps) const {
    return {options_.solver,
            "--size",
            "512",
            "--every",
            std::to_string(steps_between_checkpoints),
            "--steps",
            std::to_string(steps)};
  }

  Words with_solver(Words words, std::uint32_t ranks, std::uint64_t steps) const {
    words.insert(words.end(), {options_.launcher, "-n", std::to_string(ranks), "sh", "on-node"});
    std::ranges::move(solver(steps), std::back_inserter(words));
    return words;
  }

  /// The store gets only a launch's first version and its last, so the others rest on parity. With
  /// no daemon, a node is gone when its rank is.
  Result<ShownCommand> start(Words words) {
    words.insert(words.begin(), program_);
    const Words variables{"PERDURE_PERSISTENT=" + workspace_.path("store"),
                          "PERDURE_PERSISTENT_INTERVAL=1h",
                          "PERDURE_MODE=thread",
                          "PERDURE_LISTEN=127.0.0.1",
                          "PERDURE_FINGERPRINT_ATOL=1e-9",
                          "PERDURE_JOBS_DIR=" + workspace_.path("jobs"),
                          "PERDURE_FABRIC_STATE=" + workspace_.path("fabric"),
                          "PERDURE_FABRIC_PASSWORD=" + password_};
    return ShownCommand::start(words, demo_environment(workspace_, variables), memory_);
  }

  Status run(Words words) {
    PERDURE_ASSIGN(ShownCommand command, start(std::move(words)));
    return command.finish();
  }

  static Status await_checkpoints(ShownCommand& job) {
    for (int count = 0; count < 4; ++count) PERDURE_TRY(job.await_line("checkpoint at"));
    return {};
  }

  static Status await_return(ShownCommand& job) {
    PERDURE_TRY(job.await_line("resumed at"));
    return await_checkpoints(job);
  }

  Status disturb(ShownCommand& job) {
    announce("Have it step aside for an urgent job.");
    PERDURE_TRY(run({"preempt", "heat", "--deadline", "2min", "--", "echo", "urgent work"}));
    PERDURE_TRY(await_return(job));

    announce("Lose a node with all that it holds. An empty spare takes its place.");
    PERDURE_TRY(write_nodes("spare"));
    PERDURE_ASSIGN(const std::string text, read_small_file("node2.pid"));
    const pid_t rank = whole_number<pid_t>(trimmed(text.substr(0, text.find('\n')))).value_or(0);
    if (std::ranges::count(descendants_of(job.pid()), rank) == 0) {
      return make_error(ErrorKind::not_found, "{} runs its ranks elsewhere", options_.launcher);
    }
    fmt::print("   $ kill -KILL {}\n", rank);
    ::kill(rank, SIGKILL);
    PERDURE_TRY(await_return(job));

    announce("Drain a GPU under it.");
    PERDURE_TRY(run({"fabric", "drain", gpu_, "--deadline", "2min"}));
    return await_return(job);
  }

  Result<Exit> compare(std::uint64_t steps) {
    announce("Run the same steps undisturbed on one rank, and compare.");
    Words words{options_.launcher, "-n", "1"};
    std::ranges::move(solver(steps), std::back_inserter(words));
    const Words variables{"PERDURE_PERSISTENT=" + workspace_.path("undisturbed"),
                          "PERDURE_FINGERPRINT_ATOL=1e-9"};
    PERDURE_ASSIGN(ShownCommand reference,
                   ShownCommand::start(words, demo_environment(workspace_, variables), memory_));
    PERDURE_TRY(reference.finish());
    PERDURE_ASSIGN(ShownCommand diff, start({"diff", "store", "undisturbed"}));
    PERDURE_ASSIGN(const int status, diff.await_end());
    return static_cast<Exit>(status);
  }

  const DemoOptions options_;
  const std::string program_;
  const Workspace& workspace_;
  RankMemory& memory_;
  const std::string gpu_ = "sim-r1a-gpu1";
  const std::string password_ = fmt::format("{:016x}{:016x}", random_id(), random_id());
  int acts_ = 0;
};

}  // namespace

Result<Exit> tell_full_story(const DemoOptions& options) {
  namespace fs = std::filesystem;
  if (options.ranks > most_hosts) {
    return make_error(ErrorKind::invalid_argument, "--full takes up to {} ranks", most_hosts);
  }
  PERDURE_TRY(locate(fabric_companion));
  const DemoOptions anywhere{fs::absolute(options.launcher), fs::absolute(options.solver),
                             options.ranks};
  PERDURE_ASSIGN(const auto workspace, Workspace::create());
  RankMemory memory;
  const DescendantGuard descendants;
  fs::current_path(workspace->folder());
  fmt::print("An MPI job on {} nodes goes through one upset after another.\n", options.ranks);
  Result<Exit> exit =
      FullStory(anywhere, fs::read_symlink("/proc/self/exe"), *workspace, memory).tell();
  if (options.keep_store && exit.ok()) {
    workspace->keep("store");
    fmt::print("\nThe store is kept. Try: perdure ls {}\n", shell_word(workspace->path("store")));
  }
  return exit;
}

}  // namespace perdure::cli
