"""The examples that run real simulations twice, for `perdure diff` to compare."""

import numpy as np
import pytest
from cli_support import needs_mpi, site_fixture  # noqa: F401
from diff_support import diff, diff_text, launch, regions_in
from launcher import BUILD

DRIFT = BUILD / "bin" / "perdure-lammps-drift"
NBODY = BUILD / "bin" / "perdure-nbody"


def read_dump(path):
    """{step: a row of x, y, z, vx, vy and vz for each atom}, from LAMMPS's own output."""
    frames = (frame.splitlines() for frame in path.read_text().split("ITEM: TIMESTEP\n")[1:])
    return {int(lines[0]): np.loadtxt(lines[8:])[:, 1:] for lines in frames}


@pytest.mark.skipif(not DRIFT.exists(), reason="no LAMMPS is built with this MPI")
def test_lammps_on_one_and_two_ranks_parts_where_a_full_comparison_says(site):
    atol = 1e-8
    for ranks, run in enumerate("ab", 1):
        launch(site, ranks, run, DRIFT, "start", 600, 50, f"{run}.dump", fingerprint_atol=atol)
    a, b = (read_dump(site.disk / f"{run}.dump") for run in "ab")
    first = min(step for step in a if abs(a[step] - b[step]).max() > atol)
    gaps = abs(a[first] - b[first])[:, 3:]
    assert first > 200

    report = diff(site, "different", "a", "b", "atoms", "--id", "id", "--atol", atol)
    assert report["first_version"] == first
    velocity = regions_in(report)["velocity"]
    assert (velocity["differing"], velocity["max_abs"]) == ((gaps > atol).sum(), gaps.max())
    growth = report["series"][0]["growth"]
    assert (growth["trend"], growth["jump"]) == ("exponential", None)

    for run in "ab":
        site.perdure("prune", run, "--keep", 1)
    pruned = diff(site, "different", "a", "b", "sorted", "--atol", atol)
    verdicts = {each["version"]: each["verdict"] for each in pruned["series"][0]["versions"]}
    # Within a bin of the tolerance, only the data could tell.
    for step, verdict in verdicts.items():
        gap = abs(a[step] - b[step]).max()
        proper = "different" if gap > atol else "same"
        assert verdict == proper or (verdict == "undecided" and atol / 2 < gap < 2 * atol)
    assert pruned["first_version"] == first or verdicts[first] == "undecided"


@needs_mpi
def test_bodies_that_move_between_ranks_are_matched_by_id(site):
    launch(site, 2, "a", NBODY, 120, 20, 100)
    launch(site, 3, "b", NBODY, 120, 20)
    shown = (site.json("show", "b", f"nbody@{step}", "--rank", 0) for step in (20, 120))
    shares = [version["regions"][0]["shape"] for version in shown]
    assert shares[0] != shares[1]
    assert diff(site, "different", "a", "b", "--atol", 1e-9)["first_version"] == 20

    by_id = ("a", "b", "--id", "id", "--atol", 1e-9)
    report = diff(site, "different", *by_id)
    assert report["first_version"] == report["series"][0]["growth"]["jump"]["version"] == 100
    regions = regions_in(report)
    assert [regions[name]["differing"] for name in ("id", "position", "velocity")] == [0, 0, 1]
    assert [(at["id"], at["index"]) for at in regions["velocity"]["samples"]] == [(42, [1])]
    assert "velocity[id 42, 1]" in diff_text(site, "different", *by_id)
