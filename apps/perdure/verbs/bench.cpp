#include <unistd.h>

#include <cerrno>

#include "system/child_process.hpp"
#include "system/programs.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter bench_arguments{"ARGUMENTS", Arity::repeated, "Passed on to perdure-bench"};

/// The benchmark is a program of its own because it links MPI, which this one must run without.
Result<Exit> run_bench(const Arguments& arguments) {
  const auto program = find_companion("perdure-bench");
  if (!program) {
    return make_error(ErrorKind::not_found,
                      "cannot run the benchmark: perdure-bench is neither beside perdure nor in "
                      "PATH; it needs MPI, so install that (on Debian: apt install "
                      "libopenmpi-dev) and build Perdure again");
  }
  std::vector<std::string> command = arguments.all(bench_arguments);
  command.insert(command.begin(), *program);
  ::execv(program->c_str(), exec_array(command).data());
  return system_failure("run", *program, errno);
}

}  // namespace

Verb bench_verb() {
  return {.name = "bench",
          .summary = "Measure checkpoint and restart speed against this machine's limits",
          .parameters = {bench_arguments},
          .run = run_bench,
          .passes_arguments_on = true};
}

}  // namespace perdure::cli
