#include "plate.hpp"

#include <mpi.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <system_error>

namespace heat {
namespace {

constexpr double hot = 100;
constexpr double cold = 0;
constexpr double diffusion = 0.2;  // The explicit scheme is stable up to 0.25.

int first_row_of(int rank, int ranks, int size) {
  return rank * (size / ranks) + std::min(rank, size % ranks);
}

/// The finalizer of SplitMix64: each bit of `value` affects each bit of the result.
std::uint64_t mix(std::uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9U;
  value = (value ^ (value >> 27)) * 0x94d049bb133111ebU;
  return value ^ (value >> 31);
}

double relax(double centre, double up, double down, double left, double right) {
  return centre + diffusion * ((up + down) + (left + right) - 4 * centre);
}

void advance_row(const double* up, const double* row, const double* down, double* next, int size) {
  const int last = size - 1;
  next[0] = relax(row[0], up[0], down[0], cold, last > 0 ? row[1] : cold);
  for (int col = 1; col < last; ++col) {
    next[col] = relax(row[col], up[col], down[col], row[col - 1], row[col + 1]);
  }
  if (last > 0) next[last] = relax(row[last], up[last], down[last], row[last - 1], cold);
}

}  // namespace

Plate::Plate(int size, int rank, int ranks)
    : size_(size),
      rank_(rank),
      ranks_(ranks),
      first_row_(first_row_of(rank, ranks, size)),
      rows_(first_row_of(rank + 1, ranks, size) - first_row_),
      above_(static_cast<std::size_t>(size), hot),
      below_(static_cast<std::size_t>(size), cold) {}

Grid Plate::initial_grid() const {
  // A rough start, so that every cell changes at every step.
  Grid grid(static_cast<std::size_t>(rows_) * size_);
  std::uint64_t cell = static_cast<std::uint64_t>(first_row_) * size_;
  for (double& temperature : grid) {
    temperature = hot * static_cast<double>(mix(++cell) >> 11) * 0x1p-53;
  }
  return grid;
}

void Plate::advance(const Grid& grid, Grid& next) {
  if (rows_ == 0) return;
  exchange_edges(grid);
  for (int index = 0; index < rows_; ++index) {
    advance_row(index > 0 ? row(grid, index - 1) : above_.data(), row(grid, index),
                index + 1 < rows_ ? row(grid, index + 1) : below_.data(),
                &next[static_cast<std::size_t>(index) * size_], size_);
  }
}

std::uint64_t Plate::checksum(const Grid& grid) const {
  std::uint64_t combined = 0;
  std::uint64_t cell = static_cast<std::uint64_t>(first_row_) * size_;
  for (const double temperature : grid) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &temperature, sizeof bits);
    combined ^= mix(bits + mix(++cell));
  }
  MPI_Allreduce(MPI_IN_PLACE, &combined, 1, MPI_UINT64_T, MPI_BXOR, MPI_COMM_WORLD);
  return combined;
}

void Plate::write(const Grid& grid, const std::string& path) const {
  if (rank_ != 0) {
    for (int index = 0; index < rows_; ++index) {
      MPI_Send(row(grid, index), size_, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
    return;
  }
  std::ofstream file(path, std::ios::binary);
  int cause = file ? 0 : errno;
  const auto append = [&](const std::vector<double>& cells) {
    file.write(reinterpret_cast<const char*>(cells.data()),
               static_cast<std::streamsize>(cells.size() * sizeof(double)));
    if (!file && cause == 0) cause = errno;
  };
  append(grid);
  std::vector<double> received(static_cast<std::size_t>(size_));
  for (int index = rows_, source = 1; index < size_; ++index) {
    if (index == first_row_of(source + 1, ranks_, size_)) ++source;
    MPI_Recv(received.data(), size_, MPI_DOUBLE, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    append(received);
  }
  file.close();
  if (!file) {
    throw std::system_error(cause != 0 ? cause : errno, std::generic_category(),
                            "cannot write " + path);
  }
}

const double* Plate::row(const Grid& grid, int index) const {
  return &grid[static_cast<std::size_t>(index) * size_];
}

void Plate::exchange_edges(const Grid& grid) {
  const int up = first_row_ > 0 ? rank_ - 1 : MPI_PROC_NULL;
  const int down = first_row_ + rows_ < size_ ? rank_ + 1 : MPI_PROC_NULL;
  MPI_Sendrecv(row(grid, 0), size_, MPI_DOUBLE, up, 0, below_.data(), size_, MPI_DOUBLE, down, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(row(grid, rows_ - 1), size_, MPI_DOUBLE, down, 0, above_.data(), size_, MPI_DOUBLE,
               up, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

}  // namespace heat
