# Everything comes from the system; the build downloads nothing.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
pkg_check_modules(HWY REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(LZ4 REQUIRED IMPORTED_TARGET liblz4)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)

# Optional: without libcurl and OpenSSL, the S3 plug-in is left out.
find_package(CURL)
find_package(OpenSSL COMPONENTS Crypto OPTIONAL_COMPONENTS SSL)

# Optional: `perdure profile` and `stagger` need SQLite and yaml-cpp. `perdure fabric` needs
# SQLite, yaml-cpp, Boost's headers, libcurl and OpenSSL.
find_package(SQLite3 3.35)
# Later releases of CMake give it this name, and warn of the other.
if(SQLite3_FOUND AND NOT TARGET SQLite3::SQLite3)
  add_library(SQLite3::SQLite3 ALIAS SQLite::SQLite3)
endif()
pkg_check_modules(YAML IMPORTED_TARGET yaml-cpp>=0.6)
find_path(BEAST_INCLUDE_DIR boost/beast/http/parser.hpp)

# Optional: without HDF5, its plug-in is left out.
find_package(HDF5 1.10 COMPONENTS C)

# Optional: without UCX, its plug-in is left out, and nodes talk over TCP alone.
pkg_check_modules(UCX IMPORTED_TARGET ucx>=1.12)

# Optional: without hwloc, its plug-in is left out, and there are no classes of memory.
pkg_check_modules(HWLOC IMPORTED_TARGET hwloc>=2.5)

# Optional: without liburing, direct writes go through pwrite one at a time.
pkg_check_modules(URING IMPORTED_TARGET liburing)

# Optional: without MPI, libperdure-mpi, the VeloC library and the MPI examples are left out.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS C CXX)
