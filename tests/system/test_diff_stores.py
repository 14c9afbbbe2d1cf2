"""`perdure diff` on stores, alone and across MPI ranks."""

import shutil

import numpy as np
import pytest
from cli_support import HEAT, PERDURE, flip_byte, needs_mpi, site_fixture  # noqa: F401
from diff_support import (
    changed,
    diff,
    diff_text,
    field,
    launch,
    regions_in,
    save_run,
    verdicts_in,
)
from launcher import MPI_VARIABLES, MPIEXEC

GRID = field(20, 30)
ATOL = ("--atol", 3e-6)


def drifting_pair(site, **settings):
    """They differ by 1e-9 at version 10, and by ten times as much at each next. A has one more."""
    steps = range(10, 70, 10)
    a = {step: {"step": step, "grid": GRID} for step in [*steps, 70]}
    b = {
        step: {"step": step, "grid": changed(GRID, (4, 25), 10 ** (step / 10 - 10))}
        for step in steps
    }
    save_run(site, "a", a, **settings)
    save_run(site, "b", b, **settings)


def test_the_report_has_the_first_version_its_regions_and_the_growth(site):
    drifting_pair(site)
    report = diff(site, "different", "a", "b", *ATOL)
    assert report["first_version"] == 50
    regions = regions_in(report)
    assert (regions["step"]["verdict"], regions["step"]["max_abs"]) == ("same", 0)
    assert regions["grid"]["max_abs"] == pytest.approx(1e-5)
    assert regions["grid"]["samples"][0]["index"] == [4, 25]
    (series,) = report["series"]
    assert (series["only_in_a"], series["only_in_b"]) == ([70], [])
    assert (series["growth"]["trend"], series["growth"]["jump"]) == ("exponential", None)
    assert series["growth"]["versions_per_tenfold"] == pytest.approx(10, rel=1e-3)

    text = diff_text(site, "different", "a", "b", *ATOL)
    assert "the first difference beyond atol 3e-6 is at version 50\n" in text
    assert "grid grows steadily, tenfold every 10" in text
    assert "Same:      4 versions: 10 to 40\n" in text
    assert "Only in A: 1 version: 70\n" in text

    merged = regions_in(diff(site, "same", "a", "b", "--atol", 1))
    assert (merged["grid"]["differing"], merged["grid"]["max_abs"]) == (0, pytest.approx(1e-4))
    quick = diff(site, "different", "a", "b", *ATOL, "--quick")
    assert (quick["first_version"], max(verdicts_in(quick))) == (50, 50)


def test_a_jump_is_told_from_steady_growth(site):
    save_run(site, "a", {step: {"grid": GRID} for step in range(6)})
    sizes = [0, 1e-15, 1e-15, 1e-3, 1e-3, 1e-3]
    save_run(site, "b", {step: {"grid": GRID + size} for step, size in enumerate(sizes)})
    jump = diff(site, "different", "a", "b")["series"][0]["growth"]["jump"]
    assert (jump["version"], jump["factor"]) == (3, pytest.approx(1e12, rel=0.2))
    assert "jumps at version 3" in diff_text(site, "different", "a", "b")


def test_versions_are_chosen_for_both_sides_or_for_one(site):
    drifting_pair(site)
    for choice, versions in (("run@20-30", [20, 30]), ("@-20", [10, 20]), ("@40", [40])):
        assert list(verdicts_in(diff(site, "same", "a", "b", choice, *ATOL))) == versions
    assert diff(site, "different", "a", "b", "@55-", *ATOL)["first_version"] == 60
    one_store = regions_in(diff(site, "different", "a", "a", "--in-a", "@10", "--in-b", "run@70"))
    assert (one_store["grid"]["verdict"], one_store["step"]["max_abs"]) == ("same", 60)
    np.savez(site.disk / "final.npz", step=20, grid=GRID)
    diff(site, "same", "a", "final.npz", "run@20")
    assert diff(site, "different", "a", "final.npz")["first_version"] == 70
    for choice, says in (("walk", "it has run"), ("@30-20", "rising range"), ("@70", "version")):
        assert says in site.perdure("diff", "a", "b", choice, expect=2).stderr


def test_each_series_is_reported(site):
    for store, name, value in (
        ("a", "x", 1),
        ("a", "y", 1),
        ("a", "z", 1),
        ("b", "x", 1),
        ("b", "y", 2),
    ):
        save_run(site, store, {5: {"n": value}}, name)
    report = diff(site, "different", "a", "b")
    assert [(region["series"], region["verdict"]) for region in report["regions"]] == [
        ("x", "same"),
        ("y", "different"),
    ]
    assert (report["first_version"], report["only_in_a"]) == (5, ["z"])
    diff(site, "same", "a", "b", "--in-a", "z", "--in-b", "x")


def test_a_choice_of_versions_does_not_pair_series_of_different_names(site):
    for store, name, version in (("a", "x", 1), ("a", "y", 2), ("b", "x", 2), ("b", "y", 1)):
        save_run(site, store, {version: {"n": 1}}, name)
    assert "no version is on both" in site.perdure("diff", "a", "b", "@1", expect=2).stderr
    diff(site, "same", "a", "b", "@1", "--in-a", "x", "--in-b", "y")
    np.savez(site.disk / "one.npz", n=1)
    diff(site, "same", "a", "one.npz", "@1")


def test_a_type_for_a_region_that_no_version_has_is_an_error(site):
    for store, number in (("a", 1), ("b", 2)):
        save_run(site, store, {1: {"n": number}, 2: {"n": number, "late": bytes(4)}})
    for how in ([], ["--quick"]):
        done = site.perdure("diff", "a", "b", "--dtype", "typo=int32", *how, expect=2)
        assert "typo" in done.stderr
        diff(site, "different", "a", "b", "--dtype", "late=int32", *how)


def test_negative_ids_keep_their_sign(site):
    save_run(site, "a", {1: {"id": [-7, 3, -2], "x": [1.0, 2.0, 3.0]}})
    save_run(site, "b", {1: {"id": [3, -7], "x": [2.5, 1.5]}})
    regions = regions_in(diff(site, "different", "a", "b", "--id", "id"))
    assert {sample["id"] for sample in regions["x"]["samples"]} == {-7, 3}
    assert [sample["id"] for sample in regions["id"]["samples"]] == [-2]
    assert "x[id -7]" in diff_text(site, "different", "a", "b", "--id", "id")


def test_pruned_stores_compare_by_their_fingerprints(site):
    drifting_pair(site, fingerprint_atol=ATOL[1])
    for store in "ab":
        site.perdure("prune", store, "--keep", 1)
    report = diff(site, "different", "a", "b", *ATOL)
    assert report["first_version"] == 50
    grid = regions_in(report)["grid"]
    assert (grid["verdict"], grid["differing"], grid["max_abs"]) == ("different", None, None)

    finer = ("--atol", 1e-10)
    assert set(verdicts_in(diff(site, "undecided", "a", "b", "@-20", *finer)).values()) == {
        "undecided"
    }
    assert "or at an undecided one before it" in diff_text(site, "different", "a", "b", *finer)


def test_untyped_regions_take_their_type_from_the_option_or_the_setting(site):
    save_run(site, "a", {1: {"0": GRID.tobytes()}})
    save_run(site, "b", {1: {"0": (GRID + 1e-9).tobytes()}})
    diff(site, "different", "a", "b", *ATOL)
    diff(site, "same", "a", "b", *ATOL, "--dtype", "float64")
    for store in "ab":
        (site.disk / f"{store}.settings").write_text(f"persistent = {store}\ndtype = 0=float64\n")
    diff(site, "same", "a.settings", "b.settings", *ATOL)
    diff(site, "different", "a.settings", "b.settings", *ATOL, "--dtype", "0=int64")
    assert "are the same store" in site.perdure("diff", "a", "a.settings", "--dtype", "f64").stderr


def test_a_type_given_now_wins_over_that_of_the_fingerprints(site):
    for store, number in (("a", 1), ("b", 2)):
        versions = {version: {"0": np.full(4, number).tobytes()} for version in (1, 2)}
        save_run(site, store, versions, fingerprint_atol=1e-6, dtype="float64", max_versions=1)
    for version in ("@1", "@2"):
        diff(site, "same", "a", "b", version, *ATOL)
        diff(site, "different", "a", "b", version, *ATOL, "--dtype", "int64")


def test_the_type_of_one_sides_fingerprints_serves_both_but_not_an_export(site):
    save_run(site, "a", {1: {"0": GRID.tobytes()}}, fingerprint_atol=1e-6, dtype="float64")
    save_run(site, "b", {1: {"0": GRID.tobytes()}})
    save_run(site, "c", {1: {"0": (GRID + 1e-9).tobytes()}})
    diff(site, "same", "a", "b")
    diff(site, "same", "c", "a", *ATOL)
    for store in "ac":
        site.perdure("export", store, "run", f"{store}.npz")
    assert np.load(site.disk / "a.npz")["0"].dtype == np.uint8
    diff(site, "same", "a", "a.npz")
    diff(site, "different", "a.npz", "c.npz", *ATOL)
    diff(site, "same", "a.npz", "c.npz", *ATOL, "--dtype", "float64")


def test_fingerprints_keep_their_type_when_their_source_is_overwritten(site):
    for name in ("x.npy", "kept.npy"):
        np.save(site.disk / name, GRID)
    site.perdure("fingerprint", "x.npy", "-o", "x.prints", *ATOL)
    np.save(site.disk / "x.npy", np.zeros(GRID.size, "int64"))
    diff(site, "same", "x.prints", "kept.npy", *ATOL)


def test_bytes_read_covers_manifests_and_data_and_no_more(site):
    large = field(1 << 18)
    for store, array in (("a", large), ("b", large), ("c", large + 1)):
        save_run(site, store, {1: {"x": array}}, compression="off")
    assert 0 < diff(site, "same", "a", "b")["bytes_read"] < large.nbytes / 10
    assert 1 < diff(site, "different", "a", "c")["bytes_read"] / (2 * large.nbytes) < 1.1


@needs_mpi
def test_runs_on_other_rank_counts_compare_through_their_global_arrays(site):
    heat = (HEAT, "--size", 64, "--steps", 4, "--every", 2)
    launch(site, 1, "one", *heat, "--output", "grid.raw")
    launch(site, 3, "three", *heat)
    version = diff(site, "same", "one", "three")["series"][0]["versions"][0]
    assert (version["ranks_a"], version["ranks_b"]) == (1, 3)
    grid = np.fromfile(site.disk / "grid.raw").reshape(64, 64)
    np.savez(site.disk / "wrong.npz", step=4, grid=changed(grid, (60, 5), 1))
    region = regions_in(diff(site, "different", "three", "wrong.npz"))["grid"]
    assert (region["ranks"], region["samples"][0]["index"]) == ([2], [60, 5])


@needs_mpi
def test_ranks_share_the_work_and_give_one_report_or_one_error(site):
    large = field(1 << 21)
    save_run(site, "a", {1: {"x": large}}, compression="off")
    save_run(
        site, "b", {1: {"x": changed(large + 1e-9, slice(5, None, 100_000), 1)}}, compression="off"
    )
    alone = diff(site, "different", "a", "b", *ATOL)
    shared = diff(site, "different", "a", "b", *ATOL, "--html", "page.html", ranks=3)
    assert 1 <= shared.pop("bytes_read") / alone.pop("bytes_read") < 1.1
    assert shared == alone
    assert (site.disk / "page.html").exists()

    def on_ranks(*commands):
        done = site.run([MPIEXEC, *commands], expect=2, variables=MPI_VARIABLES)
        assert (done.stdout, done.stderr.count("perdure: error")) == ("", 1)
        return done.stderr

    command = (PERDURE, "diff", "--mpi", "a")
    assert "rank 1: cannot open c" in on_ranks("-n", 1, *command, "b", ":", "-n", 1, *command, "c")
    flip_byte(site.pack(1, tier=site.disk / "b"), large.nbytes - 100)
    assert "damaged" in on_ranks("-n", 2, *command, "b")


def test_without_its_plugin_mpi_says_what_to_install(site):
    program = shutil.copy(PERDURE, site.disk)
    assert "libopenmpi-dev" in site.run([program, "diff", "a", "b", "--mpi"], expect=2).stderr
