// Melts a Lennard-Jones crystal in LAMMPS, which writes its own restart files: one for each rank,
// and one more on rank 0. The run can be killed at any moment, and resumes on any number of ranks.
//
//     mpirun perdure-lammps [STEPS [EVERY [DUMP]]]

#include <algorithm>
#include <cstdio>
#include <perdure/perdure.hpp>
#include <string>
#include <vector>

#include "lammps.hpp"

namespace {

constexpr int failure_status = 2;
constexpr const char* usage = "usage: mpirun perdure-lammps [STEPS [EVERY [DUMP]]]";

/// LAMMPS puts "base" or a rank's number in place of the percent sign.
std::string restart_files(const std::string& folder) { return '"' + folder + "/melt.%\""; }

/// The writers whose files read_restart opens on this rank: it deals them out in turn, or, if there
/// are too few, gives each to a block of ranks.
std::vector<std::uint32_t> writers_for(std::uint32_t rank, std::uint32_t ranks,
                                       std::uint32_t writers) {
  if (writers < ranks) return {static_cast<std::uint32_t>(std::uint64_t{rank} * writers / ranks)};
  std::vector<std::uint32_t> mine;
  for (std::uint32_t writer = rank; writer < writers; writer += ranks) mine.push_back(writer);
  return mine;
}

void melt(long steps, long every, const std::string& dump) {
  Lammps lammps;
  const int rank = lammps.setting("world_rank");
  long step = 0;
  const auto announce = [&](const char* event) {
    if (rank == 0) std::printf("%s at step %ld\n", event, step);
    std::fflush(stdout);
  };

  perdure::Checkpointer state{"melt", MPI_COMM_WORLD};
  if (state.select()) {
    const auto mine = writers_for(rank, lammps.setting("world_size"), state.stored_ranks());
    const perdure::RestoredFiles files = state.files().restore_from(mine).value();
    lammps.run("read_restart " + restart_files(files.folder));
    state.files().discard();
    step = files.version;
    announce("resumed");
  } else {
    lammps.run(crystal);
  }
  lammps.run(dynamics);

  while (step < steps) {
    step = std::min(steps, (step / every + 1) * every);
    lammps.run("run " + std::to_string(step) + " upto post no");
    state.begin(step);
    lammps.run("write_restart " + restart_files(state.files().folder()));
    state.commit();
    announce("checkpoint");
  }
  state.close();

  lammps.run("run 0 post no");
  if (!dump.empty()) {
    lammps.run("write_dump all custom \"" + dump +
               "\" id x y z vx vy vz modify sort id format float %.17g");
  }
  const double energy = lammps.thermo("etotal");
  if (rank == 0) std::printf("finished step %ld energy %.15g\n", step, energy);
}

}  // namespace

int main(int argc, char** argv) {
  // Perdure has threads of its own, though they never call MPI.
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  try {
    melt(argc > 1 ? count_from(argv[1], usage) : 5000, argc > 2 ? count_from(argv[2], usage) : 250,
         argc > 3 ? argv[3] : "");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "perdure-lammps: %s\n", error.what());
    // The other ranks may be waiting for this one.
    MPI_Abort(MPI_COMM_WORLD, failure_status);
  }
  MPI_Finalize();
}
