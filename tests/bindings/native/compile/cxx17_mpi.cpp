#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <perdure/perdure.hpp>

void advance(std::vector<double>& grid, std::vector<double>& next);

void solve(std::vector<double>& grid, std::vector<double>& next, int rows, std::size_t cols, long n,
           long first_row, int steps) {
  int step = 0;
  perdure::Checkpointer heat{"heat", MPI_COMM_WORLD};
  heat.protect("step", step);
  heat.protect("grid", grid, {{rows, cols}, /*global*/ {n, cols}, /*offset*/ {first_row, 0}});
  heat.restore();
  while (step < steps) {
    advance(grid, next);
    std::swap(grid, next);
    ++step;
    if (heat.due()) heat.checkpoint(step);
  }
  heat.close();
}
