// Saves the atoms of a LAMMPS melt for `perdure diff`. On another number of ranks, LAMMPS sums its
// forces in another order, and the melt amplifies that until the two runs have nothing in common.
//
//     mpirun perdure-lammps-drift START [STEPS [EVERY [DUMP]]]
//
// Atoms' ids depend on the ranks that created them, so all runs read the file START, which the
// first one writes.

#include <array>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <perdure/perdure.hpp>
#include <string>
#include <vector>

#include "lammps.hpp"

namespace {

constexpr int failure_status = 2;
constexpr const char* usage = "usage: mpirun perdure-lammps-drift START [STEPS [EVERY [DUMP]]]";

using Vectors = std::vector<std::array<double, 3>>;

struct Property {
  const char* region;
  const char* in_lammps;
};

constexpr std::array properties{Property{"position", "x"}, Property{"velocity", "v"}};

void start_from(Lammps& lammps, const std::string& start) {
  int exists = std::filesystem::exists(start) ? 1 : 0;
  MPI_Bcast(&exists, 1, MPI_INT, 0, MPI_COMM_WORLD);
  if (exists == 0) lammps.run(crystal + ("write_restart \"" + start + "\"\nclear"));
  lammps.run("read_restart \"" + start + '"');
  lammps.run(dynamics);
}

/// Each rank's atoms as they lie, which costs nothing more. Comparing them takes `--id id`.
void save_as_they_lie(Lammps& lammps, perdure::Checkpointer& series, long step) {
  const int count = lammps.setting("nlocal");
  const auto* ids = static_cast<const int*>(lammps_extract_atom(lammps.handle(), "id"));
  series.begin(step);
  series.add("id", std::vector<int>(ids, ids + count), perdure::Distribution::list);
  for (const Property& property : properties) {
    auto* const* rows =
        static_cast<double**>(lammps_extract_atom(lammps.handle(), property.in_lammps));
    Vectors values(count);
    for (int atom = 0; atom < count; ++atom)
      values[atom] = {rows[atom][0], rows[atom][1], rows[atom][2]};
    series.add(property.region, values, perdure::Distribution::list);
  }
  series.commit();
}

/// In the order of their ids, each rank with a slice. Fingerprints alone can compare these.
void save_in_order(Lammps& lammps, perdure::Checkpointer& series, long step) {
  const auto total = static_cast<long>(lammps_get_natoms(lammps.handle()));
  const long first = total * lammps.setting("world_rank") / lammps.setting("world_size");
  const long end = total * (lammps.setting("world_rank") + 1) / lammps.setting("world_size");
  series.begin(step);
  for (const Property& property : properties) {
    constexpr int doubles = 1;
    Vectors all(total);
    lammps_gather_atoms(lammps.handle(), std::string(property.in_lammps).data(), doubles, 3,
                        all.data());
    series.add(property.region, Vectors(all.begin() + first, all.begin() + end),
               perdure::Shape({end - first, 3}, /*global*/ {total, 3}, /*offset*/ {first, 0}));
  }
  series.commit();
}

void drift(const std::string& start, long steps, long every, const std::string& dump) {
  Lammps lammps;
  if (lammps.setting("tagint") != sizeof(int)) throw std::runtime_error("ids must have 32 bits");
  start_from(lammps, start);
  if (!dump.empty()) {
    lammps.run("dump 1 all custom " + std::to_string(every) + " \"" + dump +
               "\" id x y z vx vy vz\ndump_modify 1 sort id format float %.17g");
  }
  perdure::Checkpointer atoms{"atoms", MPI_COMM_WORLD};
  perdure::Checkpointer sorted{"sorted", MPI_COMM_WORLD};
  for (long step = every; step <= steps; step += every) {
    lammps.run("run " + std::to_string(every) + " post no");
    save_as_they_lie(lammps, atoms, step);
    save_in_order(lammps, sorted, step);
  }
  atoms.close();
  sorted.close();
}

}  // namespace

int main(int argc, char** argv) {
  // Perdure has threads of its own, though they never call MPI.
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  try {
    if (argc < 2) throw std::invalid_argument(usage);
    drift(argv[1], argc > 2 ? count_from(argv[2], usage) : 1500,
          argc > 3 ? count_from(argv[3], usage) : 50, argc > 4 ? argv[4] : "");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "perdure-lammps-drift: %s\n", error.what());
    // The other ranks may be waiting for this one.
    MPI_Abort(MPI_COMM_WORLD, failure_status);
  }
  MPI_Finalize();
}
