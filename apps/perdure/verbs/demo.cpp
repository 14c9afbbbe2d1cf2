#include "demo/story.hpp"
#include "system/interruption.hpp"
#include "system/programs.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter full_flag{"--full", Arity::flag,
                              "Also compose, preempt, lose a node, drain and shrink"};
constexpr Parameter keep_flag{"--keep", Arity::flag, "Keep the store, to try other commands on"};
constexpr Parameter ranks_option{"--ranks", Arity::optional,
                                 "How many ranks to run (default: 2, or 3 with --full)", "N"};
constexpr Parameter launcher_option{"--mpiexec", Arity::optional, "The MPI launcher to use",
                                    "PROGRAM"};

Result<std::string> choose_launcher(const Arguments& arguments) {
  if (arguments.has(launcher_option)) {
    if (auto named = find_program(arguments.text(launcher_option))) return *named;
    return make_error(ErrorKind::not_found, "cannot run {}: there is no such program",
                      arguments.text(launcher_option));
  }
  if (auto found = find_mpi_launcher()) return *found;
  return Error{ErrorKind::not_found,
               "cannot run the demo: there is no mpiexec in PATH; install MPI (on Debian: apt "
               "install openmpi-bin), or name a launcher with --mpiexec"};
}

Result<Exit> run_demo(const Arguments& arguments) {
  DemoOptions options{.keep_store = arguments.has(keep_flag)};
  const bool is_full = arguments.has(full_flag);
  const std::uint32_t least_ranks = is_full ? 3 : 2;
  PERDURE_ASSIGN(const auto ranks, arguments.number(ranks_option, least_ranks));
  options.ranks = ranks.value_or(least_ranks);
  const auto solver = find_companion("perdure-heat");
  if (!solver) {
    return Error{
        ErrorKind::not_found,
        "cannot run the demo: perdure-heat is neither beside perdure nor in PATH; it needs "
        "MPI, so install that (on Debian: apt install libopenmpi-dev) and build Perdure again"};
  }
  options.solver = *solver;
  PERDURE_ASSIGN(options.launcher, choose_launcher(arguments));

  defer_interruptions();
  Result<Exit> exit =
      without_exceptions([&] { return is_full ? tell_full_story(options) : tell_story(options); });
  die_if_interrupted();
  return exit;
}

}  // namespace

Verb demo_verb() {
  return {"demo",
          "Kill an MPI simulation, resume it, and compare the results",
          {full_flag, keep_flag, ranks_option, launcher_option},
          run_demo};
}

}  // namespace perdure::cli
