"""Reading HDF5 files."""

import os
import shutil
import struct
import subprocess

import h5py
import numpy as np
import pytest
from array_support import (  # noqa: F401
    DATA,
    READER,
    TYPES,
    RefusedError,
    needs_hdf5,
    noise,
    reader_fixture,
)
from launcher import BUILD

pytestmark = needs_hdf5


@pytest.fixture(name="path")
def path_fixture(tmp_path):
    return tmp_path / "a.h5"


@pytest.mark.skipif(not (DATA / "hdf5").is_dir(), reason="PERDURE_TEST_DATA has no hdf5 folder")
def test_other_programs_files_read_as_h5py_reads_them(reader):
    paths = sorted(path for path in (DATA / "hdf5").iterdir() if h5py.is_hdf5(path))
    assert paths
    for path in paths:
        with h5py.File(path) as file:
            names = []
            file.visit(names.append)
            datasets = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
            numbers = {name: d[()] for name, d in datasets.items() if d.dtype.kind in "biufc"}
        reader.open(path)
        reader.check_all(numbers)
        assert set(reader.foreign) == set(datasets) - set(numbers)


@pytest.mark.parametrize(
    "storage",
    [{}, {"chunks": (4, 3, 5)}, {"chunks": (2, 7, 2), "compression": "gzip", "shuffle": True}],
    ids=["contiguous", "chunked", "compressed"],
)
def test_every_type_and_byte_order_is_read(reader, path, storage):
    arrays = {
        f"{ends}/{name}": noise(np.dtype(name).newbyteorder(ends), (9, 7, 11))
        for name in TYPES
        for ends in "<>"
    }
    with h5py.File(path, "w", userblock_size=1024) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **storage)
    reader.open(path)
    reader.check_all(arrays)
    assert {listed.grain for listed in reader.arrays.values()} == {storage.get("chunks", ())}


def test_scalars_and_empty_compact_and_unwritten_datasets_are_read(reader, path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["scalar"] = 2.5
        file["empty"] = np.zeros((3, 0))
        file.create_dataset("growing", (0, 2), "i2", maxshape=(None, 2))
        file.create_dataset("unwritten", (5, 4), ">f4", fillvalue=7)
        file.create_dataset("unwritten scalar", (), "i4")
        file.create_dataset("patchy", (9, 9), "i8", chunks=(2, 2), fillvalue=-1)[3:5, 4] = 3
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("compact", data=np.arange(6).reshape(2, 3), dcpl=compact)
        unfilled = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        unfilled.set_chunk((2,))
        unfilled.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
        h5py.h5d.create(
            file.id, b"unfilled", h5py.h5t.STD_U8LE, h5py.h5s.create_simple((6,)), unfilled
        )
        expected = {name: dataset[()] for name, dataset in file.items()}
    reader.open(path)
    reader.check_all(expected)


def test_enums_members_and_elements_that_are_arrays_are_read(reader, path):
    inner = [("re", "f4"), ("on", "?")]
    fields = [("id", ">i4"), ("x", "f8", (3,)), ("z", "c8"), ("in", inner), ("label", "S4")]
    records = np.zeros((6, 5), fields)
    members = {"id": records["id"], "x": records["x"], "z": records["z"]}
    members |= {"in.re": records["in"]["re"], "in.on": records["in"]["on"]}
    for member in members.values():
        member[...] = noise(member.dtype, member.shape)
    expected = {f"p.{name}": member for name, member in members.items()}
    expected |= {"colours": np.array([300, -2, 300], ">i2"), "truths": np.array([True, False])}
    expected |= {"rows": noise("f4", (4, 2, 3)), "chunked rows": noise("f4", (4, 2, 3))}
    with h5py.File(path, "w") as file:
        file["p"] = records
        colour = h5py.enum_dtype({"red": 300, "blue": -2}, ">i2")
        file.create_dataset("colours", data=expected["colours"], dtype=colour)
        truth = h5py.enum_dtype({"FALSE": 0, "TRUE": 1}, "u1")
        file.create_dataset("truths", data=[1, 0], dtype=truth)
        for name, chunks in {"rows": None, "chunked rows": (3,)}.items():
            file.create_dataset(name, (4,), "(2,3)f4", chunks=chunks)[...] = expected[name]
    reader.open(path)
    reader.check_all(expected, boxes=8)
    assert reader.foreign == {"p.label": "strings"}


def test_numbers_of_odd_widths_are_widened(reader, path):
    narrow = h5py.h5t.STD_I32BE.copy()
    narrow.set_size(3)
    short = h5py.h5t.IEEE_F32LE.copy()
    short.set_fields(23, 16, 7, 0, 16)
    short.set_size(3)
    short.set_ebias(63)
    with h5py.File(path, "w") as file:
        for name, kind in {b"narrow": narrow, b"short": short}.items():
            dataset = h5py.h5d.create(file.id, name, kind, h5py.h5s.create_simple((2,)))
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([-5.0, 96.0]))
    reader.open(path)
    reader.check_all({"narrow": np.array([-5, 96], "i4"), "short": np.array([-5.0, 96.0])})


def test_links_are_followed_within_the_file_and_never_round_a_cycle(reader, path):
    with h5py.File(path, "w") as file:
        file["g/x"] = np.arange(3)
        file["g/root"] = file["/"]
        file["g/self"] = h5py.SoftLink("/g")
        file["hard"] = file["g/x"]
        file["soft"] = h5py.SoftLink("/g/x")
        file["h"] = file["g"]
        file["loop"] = h5py.SoftLink("/loop")
        file["dangling"] = h5py.SoftLink("/nowhere")
        file["type"] = np.dtype("f4")
    reader.open(path)
    reader.check_all(dict.fromkeys(["g/x", "h/x", "hard", "soft"], np.arange(3)))
    assert set(reader.foreign) == {"loop", "dangling"}


def test_countless_paths_are_refused(reader, path):
    with h5py.File(path, "w") as file:
        group = file
        for _ in range(60):
            group["b"] = group.create_group("a")
            group = group["a"]
    with pytest.raises(RefusedError, match="links between groups"):
        reader.open(path)


def test_what_cannot_be_read_is_foreign_and_no_other_file_is_opened(reader, path, tmp_path):
    other = tmp_path / "other"
    with h5py.File(path, "w") as file:
        file["link"] = h5py.ExternalLink(str(other), "/")
        file["through"] = h5py.SoftLink("/link/x")
        file.create_dataset("outside", (4,), "f8", external=[(other, 0, 32)])
        layout = h5py.VirtualLayout((4,), "f8")
        layout[:] = h5py.VirtualSource(str(other), "x", (4,))
        file.create_virtual_dataset("virtual", layout)
        file["text"] = "words"
        file["null"] = h5py.Empty("f8")
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))
        file.create_dataset("packed", (4,), "f8", compression=399, allow_unknown_filter=True)
        names = set(file)
    os.mkfifo(other)  # Opening it would hang.
    reader.open(path)
    assert (reader.arrays, set(reader.foreign)) == ({}, names)
    assert "filter 399" in reader.foreign["packed"]


def test_the_meter_counts_stored_bytes(reader, path):
    with h5py.File(path, "w") as file:
        file["plain"] = np.zeros(100_000)
        packed = file.create_dataset("packed", data=np.zeros(100_000), compression="gzip")
        stored = packed.id.get_storage_size()
    reader.open(path)
    before = reader.bytes_read()
    reader.read("plain", (5,), (1000,))
    assert reader.bytes_read() - before == 8000
    reader.read("packed")
    assert reader.bytes_read() - before == 8000 + stored


def test_very_small_and_very_large_chunks_take_little_memory(reader, path):
    with h5py.File(path, "w") as file:
        file.create_dataset("small", (300, 300), "u1", chunks=(1, 1), fillvalue=3)
        file.create_dataset("large", (20_000, 2000), "u1", chunks=(20_000, 2000))
    reader.open(path)
    reader.check("small", np.full((300, 300), 3, "u1"), boxes=0)
    reader.scan("large")
    assert np.prod(reader.arrays["large"].grain) <= 4 << 20
    assert reader.peak_mib() < 64


def test_a_vast_dataset_that_was_never_written_is_not_gone_through(reader, path):
    with h5py.File(path, "w") as file:
        file.create_dataset("chunked", (2**25, 2**25), "f8", chunks=(8, 8))
        file.create_dataset("plain", (2**40,), "f8")
    reader.open(path)
    assert not reader.arrays


def test_cut_off_files_and_wrong_sizes_are_refused(reader, path):
    with h5py.File(path, "w") as file:
        file["x"] = np.zeros(777)
    content = path.read_bytes()
    for length in (9, 60, 1000, len(content) - 1):
        path.write_bytes(content[:length])
        with pytest.raises(RefusedError, match=r"cannot read .*a.h5"):
            reader.open(path)
    with pytest.raises(RefusedError, match="cut off"):
        reader.open(path)

    def claiming(content, old, new):
        assert struct.pack("<Q", old) in content
        return content.replace(struct.pack("<Q", old), struct.pack("<Q", new))

    for count in (776, 2**50, 2**63):
        longer = claiming(content, 777, count)
        for lie in (longer, claiming(longer, 777 * 8, (count + 1) * 8 % 2**64)):
            path.write_bytes(lie)
            with pytest.raises(RefusedError, match=r'cannot read .*"x"'):
                reader.open(path)


def test_a_damaged_chunk_is_an_error(reader, path):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", data=np.ones(50), chunks=(10,), fletcher32=True)
        offset = dataset.id.get_chunk_info(2).byte_offset
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"?")
    reader.open(path)
    assert reader.read("x", (0,), (20,)) == np.ones(20).tobytes()
    with pytest.raises(RefusedError, match=r'cannot read "x" in .*hecksum'):
        reader.read("x")


def test_a_file_that_is_being_written_is_refused(reader, path):
    with h5py.File(path, "w") as file:
        file.flush()
        with pytest.raises(RefusedError, match="open for writing"):
            reader.open(path)


def test_without_the_plugin_the_message_says_what_to_install(path, tmp_path):
    h5py.File(path, "w").close()
    (tmp_path / "bin" / "perdure").mkdir(parents=True)
    program = shutil.copy(READER, tmp_path / "bin")
    for _ in ("absent", "broken"):
        done = subprocess.run(
            [program], input=f"open - little {path}\n", capture_output=True, text=True, check=True
        )
        assert "libhdf5-dev" in done.stdout
        (tmp_path / "bin" / "perdure" / "libperdure-hdf5.so").write_text("no library")


@pytest.mark.parametrize("binary", ["lib/libperdure.so", "bin/perdure"])
def test_only_the_plugin_links_hdf5(binary):
    headers = subprocess.check_output(["objdump", "-p", BUILD / binary], text=True)
    needed = [line for line in headers.splitlines() if "NEEDED" in line]
    assert needed
    assert not [line for line in needed if "hdf5" in line or "libz." in line]
