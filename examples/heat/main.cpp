// A 2-D heat solver that can be killed at any moment, and resumes to the same bits on any number of
// ranks.

#include <mpi.h>

#include <cinttypes>
#include <cstdio>
#include <exception>
#include <perdure/perdure.hpp>
#include <stdexcept>

#include "arguments.hpp"
#include "plate.hpp"

namespace {

constexpr int failure_status = 2;

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int world_size() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

void announce(const char* event, std::int64_t step) {
  if (world_rank() != 0) return;
  std::printf("%s at step %" PRId64 "\n", event, step);
  std::fflush(stdout);
}

/// Returns the exit status.
int solve(const heat::Arguments& arguments) {
  const int n = arguments.size;
  heat::Plate plate(n, world_rank(), world_size());
  heat::Grid grid = plate.initial_grid();
  heat::Grid next(grid.size());
  std::int64_t step = 0;

  perdure::Checkpointer state{"heat", MPI_COMM_WORLD};
  state.protect("step", step);
  state.protect("grid", grid,
                {{plate.rows(), n}, /*global*/ {n, n}, /*offset*/ {plate.first_row(), 0}});
  if (state.restore()) announce("resumed", step);

  const auto is_due = [&] {
    if (!arguments.every) return state.due();
    return *arguments.every > 0 && step % *arguments.every == 0;
  };
  bool copying = false;
  const auto finish_copy = [&] {
    if (!copying) return;
    state.fence();
    copying = false;
    announce("checkpoint", step);
  };

  const double start = MPI_Wtime();
  while (step < arguments.steps) {
    plate.advance(grid, next);  // It only reads what is protected, so a copy may run beside it.
    finish_copy();
    std::swap(grid, next);
    ++step;
    if (state.should_stop()) {
      announce("suspending", step);
      return state.suspend(step);
    }
    if (!is_due()) continue;
    if (arguments.two_phase) {
      state.start(step);
      copying = true;
    } else {
      state.checkpoint(step);
      announce("checkpoint", step);
    }
  }
  finish_copy();
  const double seconds = MPI_Wtime() - start;
  state.close();

  const std::uint64_t checksum = plate.checksum(grid);
  if (!arguments.output.empty()) plate.write(grid, arguments.output);
  if (world_rank() == 0) {
    std::printf("finished step %" PRId64 " checksum %016" PRIx64 " seconds %.6f\n", step, checksum,
                seconds);
    std::fflush(stdout);
  }
  return 0;
}

int run(int argc, const char* const* argv) {
  heat::Arguments arguments;
  try {
    arguments = heat::parse_arguments(argc, argv);
  } catch (const std::invalid_argument& error) {
    if (world_rank() == 0) std::fprintf(stderr, "perdure-heat: %s\n", error.what());
    return failure_status;
  }
  if (!arguments.help) return solve(arguments);
  if (world_rank() == 0) std::fputs(heat::usage, stdout);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  // Perdure has threads of its own, though they never call MPI.
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int status = failure_status;
  try {
    status = run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "perdure-heat: %s\n", error.what());
    // The other ranks may be waiting for this one.
    MPI_Abort(MPI_COMM_WORLD, failure_status);
  }
  MPI_Finalize();
  return status;
}
