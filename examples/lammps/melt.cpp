// Melts a Lennard-Jones crystal in LAMMPS, which writes its own restart files: one for each rank,
// and one more on rank 0. The run can be killed at any moment, and resumes on any number of ranks.
//
//     mpirun perdure-lammps [STEPS [EVERY [DUMP]]]

#define LAMMPS_LIB_MPI
#include <lammps/library.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <perdure/perdure.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr int failure_status = 2;

constexpr const char* crystal = R"(
units lj
atom_style atomic
lattice fcc 0.8442
region box block 0 6 0 6 0 6
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
)";

/// What LAMMPS leaves out of its restart files.
constexpr const char* dynamics = R"(
neighbor 0.3 bin
neigh_modify every 1 delay 0 check yes
fix 1 all nve
)";

class Lammps {
 public:
  Lammps() {
    std::array<std::string, 6> words{"lammps", "-screen", "none", "-log", "none", "-nocite"};
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    handle_ =
        lammps_open(static_cast<int>(words.size()), arguments.data(), MPI_COMM_WORLD, nullptr);
    if (handle_ == nullptr) throw std::runtime_error("cannot start LAMMPS");
  }
  ~Lammps() { lammps_close(handle_); }
  Lammps(const Lammps&) = delete;
  Lammps& operator=(const Lammps&) = delete;

  void run(const std::string& commands) {
    lammps_commands_string(handle_, commands.c_str());
    if (lammps_has_error(handle_) == 0) return;
    std::array<char, 512> message{};
    lammps_get_last_error_message(handle_, message.data(), message.size());
    throw std::runtime_error(message.data());
  }
  double thermo(const char* keyword) { return lammps_get_thermo(handle_, keyword); }
  int setting(const char* name) { return lammps_extract_setting(handle_, name); }

 private:
  void* handle_;
};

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

long count_from(std::string_view text) {
  long count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error == std::errc{} && end == text.end() && count > 0) return count;
  throw std::invalid_argument("usage: mpirun perdure-lammps [STEPS [EVERY [DUMP]]]");
}

}  // namespace

int main(int argc, char** argv) {
  // Perdure has threads of its own, though they never call MPI.
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  try {
    melt(argc > 1 ? count_from(argv[1]) : 5000, argc > 2 ? count_from(argv[2]) : 250,
         argc > 3 ? argv[3] : "");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "perdure-lammps: %s\n", error.what());
    // The other ranks may be waiting for this one.
    MPI_Abort(MPI_COMM_WORLD, failure_status);
  }
  MPI_Finalize();
}
