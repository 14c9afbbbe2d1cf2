"""Perdure for Spack. docs/install.md says how to use it."""

from spack.package import conflicts, depends_on, license, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Perdure(CMakePackage):
    """Keeps the state of an HPC or AI job alive while its hardware changes."""

    # It has no published archive yet, so it is built from a checkout.
    manual_download = True
    license("MIT")
    version("0.1.0")

    variant("mpi", default=True, description="The MPI and VeloC libraries")
    variant("fortran", default=False, description="The Fortran modules")
    variant("hdf5", default=False, description="Reading and exporting HDF5 files")
    variant("s3", default=False, description="Buckets as tiers")
    variant("ucx", default=False, description="RDMA between nodes")
    variant("profile", default=True, description="perdure profile and stagger")
    variant("fabric", default=False, description="The composability manager")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("cmake@3.22:", type="build")
    depends_on("pkgconfig", type="build")
    for library in ("cli11", "fmt", "highway", "libisal", "lz4", "nlohmann-json", "xxhash", "zstd"):
        depends_on(library)
    depends_on("liburing")
    depends_on("hwloc@2.5:")
    depends_on("mpi", when="+mpi")
    depends_on("hdf5@1.10:", when="+hdf5")
    depends_on("ucx@1.12:", when="+ucx")
    depends_on("boost", type="build", when="+fabric")
    for part in ("+s3", "+fabric"):
        depends_on("curl", when=part)
        depends_on("openssl@3:", when=part)
    for part in ("+profile", "+fabric"):
        depends_on("sqlite@3.35:", when=part)
        depends_on("yaml-cpp@0.6:", when=part)

    conflicts("%gcc@:11", msg="It needs C++20")

    def cmake_args(self) -> list[str]:
        def leave_out(package: str, *variants: str) -> str:
            is_wanted = any(self.spec.satisfies(f"+{name}") for name in variants)
            return self.define(f"CMAKE_DISABLE_FIND_PACKAGE_{package}", not is_wanted)

        return [
            self.define_from_variant("PERDURE_FORTRAN", "fortran"),
            leave_out("MPI", "mpi"),
            leave_out("HDF5", "hdf5"),
            leave_out("CURL", "s3", "fabric"),
            leave_out("SQLite3", "profile", "fabric"),
        ]
