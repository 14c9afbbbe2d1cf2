// The job that bench/variation.py disturbs: variation_job STEPS WORK READS GATHER.
//
// Each worker asks rank 0 for a task. In each step it then reads a table and scattered samples,
// computes, and reports to rank 0, which takes the reports as they come if GATHER is "any". It logs
// to a file with a temporary name. Rank 0 only coordinates, so that two cores are enough.

#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <perdure/profile.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { sample_bytes = 4096, table_bytes = 1 << 16 };

static char buffer[table_bytes];

static int naps;

/// Open MPI calls this while it waits. The coordinator has no core of its own to spin on.
int sched_yield(void) { return naps ? usleep(200) : 0; }

static void bind_to_core(int index) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed) && index-- != 0) CPU_CLR(core, &allowed);
  }
  sched_setaffinity(0, sizeof allowed, &allowed);
}

static void require(int holds, const char* what) {
  if (holds) return;
  perror(what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

/// The number in NAME_RANK, or 0. The command line is the same in all runs.
static long setting(const char* name, int rank) {
  char variable[64];
  snprintf(variable, sizeof variable, "%s_%d", name, rank);
  const char* text = getenv(variable);
  return text == NULL ? 0 : atol(text);
}

static double churn(long rounds) {
  volatile double value = 0.3;
  for (long round = 0; round < rounds; ++round) value = 3.7 * value * (1 - value);
  return value;
}

static void read_table(int rank) {
  char path[32];
  snprintf(path, sizeof path, "table-%d", rank);
  const int file = open(path, O_RDONLY);
  require(file >= 0, path);
  while (read(file, buffer, sizeof buffer) > 0) continue;
  close(file);
}

static void read_samples(int file, long reads, unsigned* dice) {
  const long samples = lseek(file, 0, SEEK_END) / sample_bytes;
  for (long read = 0; read < reads; ++read) {
    const off_t offset = rand_r(dice) % samples * sample_bytes;
    require(pread(file, buffer, sample_bytes, offset) == sample_bytes, "pread");
  }
}

static void coordinate(int workers, int steps, int takes_any) {
  MPI_Status status;
  for (int task = 1; task <= workers; ++task) {
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    MPI_Send(&task, 1, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
  }
  for (int step = 0; step < steps; ++step) {
    for (int worker = 1; worker <= workers; ++worker) {
      double result;
      MPI_Recv(&result, 1, MPI_DOUBLE, takes_any ? MPI_ANY_SOURCE : worker, 1, MPI_COMM_WORLD,
               &status);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

static void work(int rank, int steps, long rounds, long reads) {
  usleep((useconds_t)setting("ASK_AFTER_US", rank));
  int task;
  MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
  MPI_Recv(&task, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

  char samples_path[32];
  snprintf(samples_path, sizeof samples_path, "samples-%d", rank);
  char log_path[] = "log-XXXXXX";
  const int samples = open(samples_path, O_RDONLY);
  const int log = mkstemp(log_path);
  require(samples >= 0 && log >= 0, "open");
  unsigned dice = (unsigned)rank;
  for (int step = 0; step < steps; ++step) {
    perdure_phase_begin("load");
    read_table(rank);
    read_samples(samples, reads, &dice);
    perdure_phase_end();

    perdure_phase_begin("solve");
    // Task N suits what rank N holds, and any other rank needs longer for it.
    if (task != rank && rank == 1) churn(rounds);
    if (step >= setting("SLOW_FROM", rank)) {
      churn(rounds * setting("MORE_PERCENT", rank) / 100);
      if (setting("PAUSE_US", rank) > 0) usleep((useconds_t)setting("PAUSE_US", rank));
    }
    const double result = churn(rounds);
    perdure_phase_end();

    require(write(log, &result, sizeof result) == sizeof result, "write");
    MPI_Send(&result, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  close(log);
  unlink(log_path);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  require(argc == 5, "usage: variation_job STEPS WORK READS GATHER");
  int rank;
  int ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  naps = rank == 0;
  if (rank > 0) bind_to_core(rank - 1);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    coordinate(ranks - 1, atoi(argv[1]), strcmp(argv[4], "any") == 0);
  } else {
    work(rank, atoi(argv[1]), atol(argv[2]), atol(argv[3]));
  }
  return MPI_Finalize();
}
