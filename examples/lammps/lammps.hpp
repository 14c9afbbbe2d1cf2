// LAMMPS through its library interface, and the Lennard-Jones melt that the examples run in it.
#pragma once

#define LAMMPS_LIB_MPI
#include <lammps/library.h>
#include <mpi.h>

#include <array>
#include <charconv>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

inline constexpr const char* crystal = R"(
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
inline constexpr const char* dynamics = R"(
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
  void* handle() const { return handle_; }

 private:
  void* handle_;
};

/// Throws `usage` unless it is a whole number above 0.
inline long count_from(std::string_view text, const char* usage) {
  long count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error == std::errc{} && end == text.end() && count > 0) return count;
  throw std::invalid_argument(usage);
}
