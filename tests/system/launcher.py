"""The launcher of the MPI that the build uses, which needn't be the machine's default."""

import os
import re
from pathlib import Path

BUILD = Path(os.environ.get("PERDURE_TEST_BUILD", "build/release")).resolve()


def build_setting(name):
    """A variable of the build's CMake cache, or None."""
    cache = BUILD / "CMakeCache.txt"
    text = cache.read_text() if cache.exists() else ""
    found = re.search(rf"^{name}:\w+=(.+)$", text, re.MULTILINE)
    return found[1] if found and not found[1].endswith("NOTFOUND") else None


# Give it only what the MPI standard names: `-n N`, and `:` between programs.
MPIEXEC = build_setting("MPIEXEC_EXECUTABLE") or "mpiexec"

# Each MPI ignores the other's.
MPI_VARIABLES = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    # These save probing for a network at each start, and a pause at each kill.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}
