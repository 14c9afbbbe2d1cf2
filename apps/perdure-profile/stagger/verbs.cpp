// `perdure stagger plan` and `run`.

#include "actions.hpp"

#include <unistd.h>

#include <algorithm>

#include "stagger/files.hpp"
#include "stagger/reports.hpp"
#include "stagger/slurm_script.hpp"
#include "system/interruption.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter jobs_file_argument{"JOBS", Arity::required,
                                       "The jobs and the machine, in YAML"};
constexpr Parameter plan_output_option{"-o,--output", Arity::optional, "Save the plan", "PLAN"};
constexpr Parameter plan_file_argument{"PLAN", Arity::required,
                                       "A saved plan, or a file of jobs to plan first"};
constexpr Parameter slurm_flag{"--slurm", Arity::flag,
                               "Run nothing, and print a script that submits the jobs to Slurm"};
constexpr Parameter together_flag{"--together", Arity::flag,
                                  "Start a file's jobs together instead, for comparison"};

BatchPlan plan_from(const PlanRequest& request, const stagger::Choice& choice) {
  return {request.batch, choice.schedule, choice.planned.jobs, choice.planned.seconds,
          choice.together.seconds};
}

Result<Exit> plan_jobs(const Arguments& arguments) {
  const std::string path = arguments.text(jobs_file_argument);
  PERDURE_ASSIGN(const YamlValue file, read_yaml(path));
  PERDURE_ASSIGN(const PlanRequest request, read_jobs_file(file, path));
  PERDURE_ASSIGN(const stagger::Workload workload, load_workload(request));
  const stagger::Choice choice = stagger::choose_schedule(workload, request.machine);
  const BatchPlan plan = plan_from(request, choice);
  if (arguments.has(plan_output_option)) {
    PERDURE_TRY(write_plan_file(plan, arguments.text(plan_output_option)));
  }
  print_choice(plan, choice, arguments.has(json_flag));
  return Exit::success;
}

Result<BatchPlan> plan_to_run(const std::string& path, bool is_together) {
  PERDURE_ASSIGN(const YamlValue file, read_yaml(path));
  if (is_plan_file(file) && !is_together) return read_plan_file(file, path);
  PERDURE_ASSIGN(const PlanRequest request, read_jobs_file(file, path));
  PERDURE_ASSIGN(const stagger::Workload workload, load_workload(request));
  if (!is_together) return plan_from(request, stagger::choose_schedule(workload, request.machine));
  stagger::Choice choice{.schedule = stagger::all_together(workload.jobs.size())};
  choice.planned = choice.together = stagger::simulate(workload, request.machine, choice.schedule);
  return plan_from(request, choice);
}

Result<Exit> run_plan(const Arguments& arguments) {
  const bool as_json = arguments.has(json_flag);
  if (as_json && arguments.has(slurm_flag)) {
    return Error{ErrorKind::invalid_argument, "--slurm prints a script, and has no --json"};
  }
  PERDURE_ASSIGN(const BatchPlan plan,
                 plan_to_run(arguments.text(plan_file_argument), arguments.has(together_flag)));
  if (arguments.has(slurm_flag)) {
    fmt::print("{}", slurm_script(plan));
    return Exit::success;
  }
  const std::vector<JobOutcome> outcomes = run_batch(plan, as_json ? STDERR_FILENO : STDOUT_FILENO);
  print_outcomes(plan, outcomes, as_json);
  die_if_interrupted();
  const auto has_succeeded = [](const JobOutcome& outcome) {
    return outcome.state == JobOutcome::State::succeeded;
  };
  return std::ranges::all_of(outcomes, has_succeeded) ? Exit::success : Exit::negative;
}

}  // namespace

std::vector<Verb> stagger_actions() {
  return {{"plan",
           "Choose groups, order and delays for jobs, and predict the gain",
           {jobs_file_argument, plan_output_option, json_flag},
           plan_jobs},
          {"run",
           "Carry a plan out here, or write it for Slurm; exits with 1 if a job fails",
           {plan_file_argument, slurm_flag, together_flag, json_flag},
           run_plan}};
}

}  // namespace perdure::cli
