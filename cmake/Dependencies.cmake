# Everything comes from the system; the build downloads nothing.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
pkg_check_modules(HWY REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

# Optional: without liburing, direct writes go through pwrite one at a time.
pkg_check_modules(URING IMPORTED_TARGET liburing)

# Optional: without MPI, libperdure-mpi, the VeloC library and the MPI examples are left out.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS C CXX)
