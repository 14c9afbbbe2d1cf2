#include "base/host.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>
#include <utility>
#include <vector>

namespace perdure {
namespace {

using namespace std::string_view_literals;

/// Calls `function` with these variables and no others.
std::string with_environment(std::vector<std::string> variables, std::string (*function)()) {
  std::vector<char*> entries;
  entries.reserve(variables.size() + 1);
  for (std::string& variable : variables) entries.push_back(variable.data());
  entries.push_back(nullptr);
  char** const original = std::exchange(environ, entries.data());
  std::string result = function();
  environ = original;
  return result;
}

TEST(Host, HasAName) { EXPECT_NE(host_name(), ""); }

TEST(CommandLine, StartsWithTheProgramsName) {
  EXPECT_THAT(command_line(), testing::StartsWith("test_base"));
}

TEST(CommandLine, HoldsNoAbsolutePaths) {
  EXPECT_EQ(describe_arguments("./bin/heat\0/a/in.dat\0--out=/a/run/\0-C/a/b\0rel/x\0n=1/2\0"sv),
            "heat in.dat --out=run -Cb rel/x n=1/2");
  EXPECT_EQ(describe_arguments(""), "");
}

TEST(CommandLine, HoldsNoValueThatIsNamedLikeASecret) {
  EXPECT_EQ(describe_arguments("train\0--api-key\0k1\0--HF_TOKEN=k2\0--set=module.x.y=k=3\0"
                               "--max-tokens\0many\0password=k4\0in.key\0out\0"sv),
            "train --api-key *** --HF_TOKEN=*** --set=module.x.y=*** --max-tokens many "
            "password=*** in.key out");
}

TEST(SchedulerJobId, ComesFromTheSchedulerUnlessTheUserNamesOne) {
  EXPECT_EQ(with_environment({}, scheduler_job_id), "");
  for (const std::string name : {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"}) {
    EXPECT_EQ(with_environment({name + "=42", "PERDURE_JOB_ID="}, scheduler_job_id), "42");
    EXPECT_EQ(with_environment({name + "=42", "PERDURE_JOB_ID=mine"}, scheduler_job_id), "mine");
  }
}

TEST(SchedulerJobId, TrustsAPlainJobIdOnlyUnderGridEngine) {
  EXPECT_EQ(with_environment({"JOB_ID=42"}, scheduler_job_id), "");
  EXPECT_EQ(with_environment({"JOB_ID=42", "SGE_ROOT=/opt/sge"}, scheduler_job_id), "42");
}

TEST(JobArrayIndex, IsEmptyOutsideAnArray) {
  EXPECT_EQ(with_environment({"SLURM_ARRAY_TASK_ID=0"}, job_array_index), "0");
  EXPECT_EQ(with_environment({"LSB_JOBINDEX=3"}, job_array_index), "3");
  EXPECT_EQ(with_environment({"LSB_JOBINDEX=0"}, job_array_index), "");
  EXPECT_EQ(with_environment({"SGE_TASK_ID=undefined"}, job_array_index), "");
}

TEST(RandomId, DoesNotRepeat) {
  std::set<std::uint64_t> ids;
  for (int i = 0; i < 1000; ++i) ids.insert(random_id());
  EXPECT_EQ(ids.size(), 1000U);
}

TEST(IsRunning, KnowsOnlyAboutThisMachine) {
  const ProcessId self = this_process();
  EXPECT_EQ(is_running(self), true);
  EXPECT_EQ(is_running({self.machine + 1, self.pid}), std::nullopt);
}

TEST(IsRunning, IsFalseForNumbersThatNameNoSingleProcess) {
  EXPECT_EQ(is_running({this_process().machine, 0}), false);
  EXPECT_EQ(is_running({this_process().machine, UINT32_MAX}), false);
}

TEST(IsRunning, IsFalseFromTheMomentOfDeathEvenBeforeReaping) {
  const pid_t pid = ::fork();
  ASSERT_GE(pid, 0);
  if (pid == 0) {
    ::pause();
    ::_exit(0);
  }
  const ProcessId child{this_process().machine, static_cast<std::uint32_t>(pid)};
  EXPECT_EQ(is_running(child), true);

  ::kill(pid, SIGKILL);
  siginfo_t ending{};
  ASSERT_EQ(::waitid(P_PID, child.pid, &ending, WEXITED | WNOWAIT), 0);
  EXPECT_EQ(is_running(child), false);

  ASSERT_EQ(::waitpid(pid, nullptr, 0), pid);
  EXPECT_EQ(is_running(child), false);
}

}  // namespace
}  // namespace perdure
