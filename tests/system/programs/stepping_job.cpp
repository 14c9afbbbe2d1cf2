// Takes 2,000 steps over a global array, and prints a checksum that depends on every one of them.
// Its steps are slow until there is a file `fast`.
//
// It hangs while there is a file `hang`, and rank 0 deletes a file `crash` and dies.
//
//     stepping_job [mpi] [veloc] [every=STEPS] [mib=SIZE]

#include <mpi.h>
#include <unistd.h>
#include <veloc.h>

#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <perdure/perdure.hpp>

namespace {

constexpr std::int64_t last_step = 2000;

struct Job {
  bool uses_mpi = false;
  bool uses_veloc = false;
  std::int64_t every = 0;
  std::int64_t total = 1 << 17;
  int rank = 0;
  int ranks = 1;
  std::int64_t first = 0;
  std::int64_t step = 0;
  std::vector<std::uint64_t> words;

  void say(const char* event, std::uint64_t number) const {
    if (rank == 0) std::printf("%s %" PRIu64 "\n", event, number);
    std::fflush(stdout);
  }

  void start() {
    first = total * rank / ranks;
    words.resize(total * (rank + 1) / ranks - first);
    for (std::size_t index = 0; index < words.size(); ++index) words[index] = mixed(first + index);
  }

  void advance() {
    if (access("fast", F_OK) != 0) {
      usleep(20'000);
      say("step", step);
    }
    if (access("hang", F_OK) == 0) say("hanging", step);
    while (access("hang", F_OK) == 0) usleep(20'000);
    if (rank == 0 && unlink("crash") == 0) std::raise(SIGKILL);
    const std::int64_t at = ++step * 7919 % total - first;
    if (at >= 0 && at < static_cast<std::int64_t>(words.size()))
      words[at] = mixed(words[at] + step);
  }

  bool is_due() const { return every > 0 && step % every == 0 && access("fast", F_OK) != 0; }

  void finish() const {
    std::uint64_t sum = 0;
    for (std::size_t index = 0; index < words.size(); ++index)
      sum += mixed(words[index] + first + index);
    if (uses_mpi) MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    say("result", sum);
  }

  static std::uint64_t mixed(std::uint64_t word) {
    word = (word + 1) * 0x9E3779B97F4A7C15;
    return (word ^ word >> 31) * 0xBF58476D1CE4E5B9;
  }
};

int run_native(Job& job) {
  perdure::Checkpointer state = job.uses_mpi ? perdure::Checkpointer("state", MPI_COMM_WORLD)
                                             : perdure::Checkpointer("state");
  state.protect("step", job.step);
  state.protect("words", job.words, {{job.words.size()}, {job.total}, {job.first}});
  state.restore();
  job.say("started", job.step);
  while (job.step < last_step) {
    job.advance();
    if (state.due() || job.is_due()) state.checkpoint(job.step);
    if (state.should_stop()) {
      job.say("stopping", job.step);
      return state.suspend(job.step);
    }
  }
  state.close();
  job.finish();
  return 0;
}

int run_veloc(Job& job) {
  if ((job.uses_mpi ? VELOC_Init(MPI_COMM_WORLD, "") : VELOC_Init_single(0, "")) != VELOC_SUCCESS)
    return 2;
  VELOC_Mem_protect(0, &job.step, 1, sizeof job.step);
  VELOC_Mem_protect(1, job.words.data(), job.words.size(), sizeof job.words[0]);
  const int version = VELOC_Restart_test("state", 0);
  if (version > 0 && VELOC_Restart("state", version) != VELOC_SUCCESS) return 2;
  job.say("started", job.step);
  while (job.step < last_step) {
    job.advance();
    if (job.is_due() && VELOC_Checkpoint("state", static_cast<int>(job.step)) != VELOC_SUCCESS)
      return 2;
  }
  job.finish();
  return VELOC_Finalize(1) == VELOC_SUCCESS ? 0 : 2;
}

}  // namespace

int main(int argc, char** argv) {
  Job job;
  for (const std::string word : std::vector(argv + 1, argv + argc)) {
    job.uses_mpi |= word == "mpi";
    job.uses_veloc |= word == "veloc";
    if (word.starts_with("every=")) job.every = std::stoi(word.substr(6));
    if (word.starts_with("mib=")) job.total *= std::stoi(word.substr(4));
  }
  if (job.uses_mpi) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job.ranks);
  }
  job.start();
  int status = 2;
  try {
    status = job.uses_veloc ? run_veloc(job) : run_native(job);
  } catch (const perdure::Error& error) {
    std::fprintf(stderr, "stepping_job: %s\n", error.what());
  }
  if (job.uses_mpi) MPI_Finalize();
  return status;
}
