"""`perdure export`."""

import os
import resource
import shutil
import struct
import tempfile
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from array_support import TYPES, load_safetensors, needs_hdf5, noise, reader_fixture  # noqa: F401
from cli_support import PERDURE, Site, flip_byte, needs_mpi, site_fixture  # noqa: F401
from launcher import BUILD, MPI_VARIABLES, MPIEXEC

pytestmark = needs_mpi
each_format = pytest.mark.parametrize(
    "suffix", [pytest.param("h5", marks=needs_hdf5), "npz", "safetensors"]
)

TYPE_NUMBERS = ["opaque", *TYPES[:10], "bfloat16", *TYPES[10:]]
REPLICATED, LIST = 1, 2

GRID = noise("f8", (300, 500))
PARTICLES = noise("f4", (11, 3))
BRAIN = np.array([0x3FC0, 0xC2F7, 0x0001, 0x7F80], "u2")
TYPED = {name: noise(name, (3, 2)) for name in TYPES}
ODD_NAMES = ["a", "a/b", "a~2", "a.npy", "/abs", "../up", ".", "x//y", "%2Fabs", "tab\t", "b\\c"]
ODD_NAMES += ["__metadata__", "own/rank1", 'é"<b>', "bad\udcff", "\x01" * 4096, "\x01" * 4095]


def region(name, array, kind=None, distribution=0, whole=(), offset=(), ghosts=()):
    """A record of programs/regions_job.c."""
    name, data = os.fsencode(name), array.tobytes()
    number = 0 if kind == "serialized" else TYPE_NUMBERS.index(kind or array.dtype.name)
    facts = [len(name), len(data), kind == "serialized", number, array.itemsize, distribution]
    facts.append(array.ndim)
    for extents in (array.shape, whole, offset, ghosts):
        facts += [*extents, 0, 0, 0, 0][:4]
    return struct.pack("23Q", *facts) + name + data


def regions_of(rank):
    half = np.pad(GRID[:, 250 * rank : 250 * (rank + 1)], 1)
    yield region("grid", half, whole=GRID.shape, offset=(0, 250 * rank), ghosts=(1, 1))
    yield region("particles", np.split(PARTICLES, [4])[rank], distribution=LIST)
    yield region("step", np.array(40))
    yield region("own", np.full(rank + 1, rank, "i4"))
    yield region("gaps", np.full(2, rank, "i4"), whole=(9,), offset=(5 * rank,))
    yield region("words", np.frombuffer(b"rank %d" % rank, "u1"), "serialized")
    shared = {f"typed/{name}": (array, None) for name, array in TYPED.items()}
    shared |= {name: (np.array([index]), None) for index, name in enumerate(ODD_NAMES)}
    shared |= {"brain": (BRAIN, "bfloat16"), "none": (np.zeros((0, 3)), None)}
    shared |= {"bytes": (np.arange(3.0).view("u1"), "opaque")}
    shared |= {"structs": (np.arange(6.0).view("V16"), "opaque")}
    for name, (array, kind) in shared.items():
        yield region(name, array, kind, REPLICATED)


@pytest.fixture(name="store", scope="module")
def store_fixture():
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as disk,
        tempfile.TemporaryDirectory(dir="/dev/shm") as memory,
    ):
        site = Site(Path(disk), Path(memory))
        for rank in (0, 1):
            (site.disk / f"{rank}.regions").write_bytes(b"".join(regions_of(rank)))
            (site.disk / f"{rank}.files").mkdir()
            (site.disk / f"{rank}.files" / "log.txt").write_text(f"log {rank}")
        settings = {"PERDURE_PERSISTENT": site.store, "PERDURE_MODE": "thread"}
        command = [MPIEXEC, "-n", 2, BUILD / "tests" / "regions_job", site.disk]
        site.run(command, variables=settings | MPI_VARIABLES)
        yield site.store


def load(path):
    if path.suffix == ".safetensors":
        return load_safetensors(path)
    if path.suffix == ".npz":
        with np.load(path) as archive:
            return dict(archive)
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        return {name: file[name][()] for name in names if isinstance(file[name], h5py.Dataset)}


def assert_same(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.tobytes() == expected.tobytes()


@each_format
def test_other_programs_read_every_region(site, store, suffix):
    path = site.disk / f"out.{suffix}"
    report = site.json("export", store, "job", path)
    arrays = load(path)
    assert {row["name"]: row["shape"] for row in report["arrays"]} == {
        name: list(array.shape) for name, array in arrays.items()
    }
    stored = {row["name"] for row in site.json("show", store, "job")["regions"]}
    assert {row["region"] for row in report["arrays"]} == stored

    expected = {f"typed/{name}": array for name, array in TYPED.items()}
    expected |= {"grid": GRID, "particles": PARTICLES, "step": np.array(40)}
    expected |= {"own/rank0": np.zeros(1, "i4"), "gaps/rank1": np.ones(2, "i4")}
    expected |= {"none": np.zeros((0, 3)), "bytes": np.arange(3.0).view("u1")}
    expected["structs"] = np.arange(6.0).view("u1").reshape(3, 16)
    expected["words/rank1"] = np.frombuffer(b"rank 1", "u1")
    expected["files/log.txt/rank1"] = np.frombuffer(b"log 1", "u1")
    expected["brain"] = (BRAIN.astype("u4") << 16).view("f4")
    if suffix == "safetensors":
        expected["brain"] = BRAIN
        for name, part in {"typed/complex64": "f4", "typed/complex128": "f8"}.items():
            expected[name] = expected[name].view(part).reshape(3, 2, 2)
    for name, array in expected.items():
        assert_same(arrays[name], array)


@each_format
def test_names_that_a_format_cannot_take_are_changed_with_a_warning(site, store, suffix):
    path = site.disk / f"out.{suffix}"
    warnings = site.perdure("export", store, "job", path).stderr
    rows = site.json("export", store, "job", path, "--force")["arrays"]
    arrays = load(path)
    names = {row["region"]: row["name"] for row in rows}
    for index, name in enumerate(ODD_NAMES):
        assert arrays[names[os.fsencode(name).decode(errors="replace")]] == [index]
    assert (names["a/b"], names["own/rank1"], names['é"<b>']) == ("a/b", "own/rank1", 'é"<b>')
    assert 'region "own" is called "own/rank1~2"' in warnings
    assert 'the boxes of "gaps" overlap or leave gaps' in warnings
    if suffix == "npz":
        assert not [name for name in arrays if name.startswith("/") or ".." in name.split("/")]
        with zipfile.ZipFile(path) as archive:
            assert archive.testzip() is None


@each_format
def test_perdure_reads_the_regions_back(site, store, reader, suffix):
    path = site.disk / f"out.{suffix}"
    site.perdure("export", store, "job", path)
    reader.open(path)
    for name, array in TYPED.items():
        reader.check(f"typed/{name}", array)
    for index, name in enumerate(ODD_NAMES):
        reader.check(name, [index])
    reader.check(("own", 1), np.ones(2, "i4"))
    reader.check(("./log.txt", 0), np.frombuffer(b"log 0", "u1"), dtype="opaque")


@each_format
def test_an_export_is_the_same_as_its_store(site, store, suffix):
    for name in ("out", "again"):
        site.perdure("export", store, "job", f"{name}.{suffix}")
    assert len({path.read_bytes() for path in site.disk.iterdir()}) == 1
    regions = site.json("diff", store, f"out.{suffix}", expect=1)["regions"]
    # Boxes that make no global array are written without their places.
    (gaps,) = [row for row in regions if row["verdict"] != "same"]
    assert gaps["reason"] == "rank 0 has int32[2] at [0] of [9] in A, but int32[2] in B"


@needs_hdf5
def test_a_change_to_one_ranks_array_is_a_difference(site, store):
    site.perdure("export", store, "job", "out.h5")
    with h5py.File(site.disk / "out.h5", "r+") as file:
        file["own/rank0"][0] = 9
    regions = site.json("diff", store, "out.h5", expect=1)["regions"]
    assert {row["name"] for row in regions if row["verdict"] != "same"} == {"gaps", "own"}


@needs_hdf5
def test_notes_that_no_longer_fit_are_ignored(site, store, reader):
    site.perdure("export", store, "job", "out.h5", "--region", "bytes", "--region", "own")
    with h5py.File(site.disk / "out.h5", "r+") as file:
        file["floats"] = np.zeros(2)
        file["floats"].attrs["perdure.origin"] = file["bytes"].attrs["perdure.origin"]
    reader.open(site.disk / "out.h5")
    assert set(reader.arrays) == {"bytes", "floats", ("own", 0), ("own", 1)}
    with h5py.File(site.disk / "out.h5", "r+") as file:
        file.copy("own/rank0", "spare")
    reader.open(site.disk / "out.h5")
    assert set(reader.arrays) == {"bytes", "floats", "own/rank0", "own/rank1", "spare"}


def test_regions_are_chosen_and_typed(site, store):
    options = ["--region", "b?tes", "--region", "str*", "--dtype", "f64"]
    done = site.perdure("export", store, "job@1", "out.npz", *options)
    arrays = load(site.disk / "out.npz")
    assert list(arrays) == ["bytes", "structs"]
    assert_same(arrays["bytes"], np.arange(3.0))
    assert_same(arrays["structs"], np.arange(6.0).reshape(3, 2))
    assert done.stdout.endswith("exported job@1 to out.npz (2 arrays, 72 B)\n")


def test_a_region_larger_than_the_buffer_is_streamed(site):
    size = (33 << 20) + 5
    site.job(7, "--size", size)
    site.perdure("export", site.store, "heat", "out.npz")
    assert_same(load(site.disk / "out.npz")["field0"], np.full(size, 7, "u1"))


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["job", "out.npy"], ".h5, .npz or .safetensors"),
        (["job@2", "out.npz"], "no version 2"),
        (["job", "out.npz", "--region", "grid", "--region", "gird"], 'matches "gird"'),
        (["job", "out.npz", "--dtype", "real"], "is not a type"),
        (["job", "out.npz", "--dtype", "bytes=complex128"], "can't be read as"),
        (["job", "absent/out.npz"], "cannot create absent/out.npz"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(site, store, words, says):
    assert says in site.perdure("export", store, *words, expect=2).stderr
    assert not list(site.disk.iterdir())


def test_a_file_is_replaced_only_by_force_and_a_folder_never(site, store):
    (site.disk / "out.npz").write_text("mine")
    (site.disk / "folder.npz").mkdir()
    assert "--force" in site.perdure("export", store, "job", "out.npz", expect=2).stderr
    assert (site.disk / "out.npz").read_text() == "mine"
    assert (
        "not a file"
        in site.perdure("export", store, "job", "folder.npz", "--force", expect=2).stderr
    )
    site.perdure("export", store, "job", "out.npz", "--force")
    assert_same(load(site.disk / "out.npz")["grid"], GRID)
    assert sorted(path.name for path in site.disk.iterdir()) == ["folder.npz", "out.npz"]


@each_format
def test_a_failed_export_leaves_the_old_file_and_nothing_else(site, store, suffix):
    shutil.copytree(store, site.store)
    path = site.disk / f"out.{suffix}"
    path.write_text("mine")
    words = ["export", site.store, "job", path, "--force"]

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "too large" in site.perdure(*words, expect=2, preexec_fn=limit_files).stderr
    flip_byte(site.pack(1, rank=1), 300_000)
    assert 'cannot export region "grid"' in site.perdure(*words, expect=1).stderr
    assert path.read_text() == "mine"
    assert sorted(site.disk.iterdir()) == [site.store, path]


@each_format
def test_a_full_disk_is_reported_and_left_as_it_was(node, mounts, store, suffix):
    small = node.disk / "small"
    mounts.tmpfs(small, "256k")
    for _ in ("nearly full", "full"):
        before = list(mounts.inside(small).iterdir())
        done = node.run(PERDURE, "export", store, "job", small / f"out.{suffix}", expect=2)
        assert f"cannot write {small}/out.{suffix}: no space left" in done.stderr
        assert list(mounts.inside(small).iterdir()) == before
        if not before:
            mounts.fill(small)
