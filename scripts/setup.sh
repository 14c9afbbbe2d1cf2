# shellcheck shell=bash
# What scripts/demo and scripts/test share: Debian's packages, and how a build is made.

# shellcheck disable=SC2034  # The scripts that source this file use the lists.
{
  build_packages=(
    g++ cmake ninja-build pkgconf
    libcli11-dev libfmt-dev libhwy-dev libisal-dev liburing-dev libxxhash-dev nlohmann-json3-dev
    libcurl4-openssl-dev liblz4-dev libssl-dev libucx-dev libzstd-dev
    libhdf5-dev libhwloc-dev libxgboost-dev
    libboost-dev libsqlite3-dev libyaml-cpp-dev
    libopenmpi-dev openmpi-bin
  )
  test_packages=(
    ccache curl dpkg-dev file gfortran iproute2 make openssl rsync strace util-linux
    liblammps-dev libmpich-dev libpmem2 mpich munge slurm-client slurmctld slurmd
    chromium python3-h5py python3-numpy redfishtool
    libboost-serialization-dev libcereal-dev libgmock-dev libgtest-dev
    python3-pytest python3-pytest-xdist
  )
  lint_packages=(ca-certificates clang-format clang-tidy python3-dev python3-venv)
}

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

fail() {
  echo "${0##*/}: $*" >&2
  exit 2
}

# install_missing PACKAGE...
install_missing() {
  if ! command -v dpkg-query >/dev/null; then
    echo "${0##*/}: this is not Debian; assuming that you have the equivalents of: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
      grep -x installed >/dev/null || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "run this as root first: apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  echo "Installing ${missing[*]}"
  # One unreachable source fails the update, though the others may have all that is needed.
  "${apt[@]}" update || true
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null ||
    fail "cannot install ${missing[*]}"
}

# configure FOLDER [OPTION...]
#
# Debian installs each MPI's programs under a suffix, and links the plain names to its default,
# which prefers Open MPI. Naming the one in $mpi keeps a build the same whatever that default is.
configure() {
  local suffix=${mpi:-openmpi} pinned=()
  if command -v "mpicc.$suffix" >/dev/null; then
    pinned=(
      -DMPI_C_COMPILER="$(command -v "mpicc.$suffix")"
      -DMPI_CXX_COMPILER="$(command -v "mpicxx.$suffix")"
      -DMPI_Fortran_COMPILER="$(command -v "mpifort.$suffix")"
      -DMPIEXEC_EXECUTABLE="$(command -v "mpiexec.$suffix")"
    )
  fi
  cmake -S . -B "$1" -G Ninja --log-level=WARNING --no-warn-unused-cli "${pinned[@]}" "${@:2}"
}

# build FOLDER TARGET...
build() {
  cmake --build "$1" --parallel "$jobs" --target "${@:2}"
}
