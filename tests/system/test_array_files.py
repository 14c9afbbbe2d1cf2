"""Reading .npy, .npz, safetensors and raw files."""

import io
import os
import struct
import zipfile

import numpy as np
import pytest
from array_support import (  # noqa: F401
    DATA,
    TENSOR_TYPES,
    TYPES,
    RefusedError,
    noise,
    plain_bytes,
    reader_fixture,
    safetensors_bytes,
)

SHAPES = [(), (0,), (3, 0, 2), (7,), (1, 9), (70, 19), (5, 1, 4, 3, 6)]


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npy_with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text.encode() + data


def npy_claiming(shape, descr="'<f8'", data=bytes(16)):
    return npy_with_header(f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}", data)


def zip_bytes(members, method=zipfile.ZIP_STORED, **claims):
    """`claims` are what the directory says of the last member."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
        for field, value in claims.items():
            setattr(archive.infolist()[-1], field, value)
    return file.getvalue()


def tensor(dtype, shape, start, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}


@pytest.mark.skipif(not (DATA / "npy").is_dir(), reason="PERDURE_TEST_DATA has no npy folder")
def test_other_programs_npy_files_read_as_numpy_reads_them(reader):
    paths = sorted((DATA / "npy").glob("*.npy"))
    assert paths
    for path in paths:
        try:
            expected = np.load(path)
        except ValueError:
            with pytest.raises(RefusedError, match="pickled"):
                reader.open(path)
            continue
        reader.open(path)
        reader.check_all({"array": expected})


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_every_type_shape_order_and_byte_order_is_read(reader, tmp_path, save):
    arrays = {
        f"{name}{ends}{order}/{shape}": noise(np.dtype(name).newbyteorder(ends), shape).copy(order)
        for name in TYPES
        for ends in "<>"
        for order in "CF"
        for shape in SHAPES
    }
    save(tmp_path / "all.npz", **arrays)
    reader.open(tmp_path / "all.npz")
    assert reader.format == "npz"
    reader.check_all(arrays, boxes=2)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(300, 700), (70_000, 3), (3, 70_000), (60, 50, 70)])
def test_boxes_larger_than_the_buffers_are_read(reader, tmp_path, shape, order):
    array = noise(">f8", shape).copy(order)
    np.save(tmp_path / "a.npy", array)
    reader.open(tmp_path / "a.npy")
    reader.check("array", array, boxes=12)
    assert bool(reader.arrays["array"].grain) == (order == "F")


def test_the_meter_counts_a_box_and_little_else(reader, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2000, 50), order="F"))
    reader.open(tmp_path / "a.npy")
    header = reader.bytes_read()
    reader.read("array", (100, 10), (500, 20))
    assert 0 < header < 200
    assert reader.bytes_read() - header == 500 * 20 * 8


@pytest.mark.parametrize(
    "content",
    [
        *(npy_bytes(np.array([1.5, 2]), (version, 0)) for version in (1, 2, 3)),
        npy_with_header(
            '{"shape":(2L,),"fortran_order":False,"descr":"=f8"}', struct.pack("<2d", 1.5, 2)
        ),
    ],
    ids=["1", "2", "3", "by hand"],
)
def test_each_version_of_npy_is_known_by_its_contents(reader, tmp_path, content):
    (tmp_path / "a.dat").write_bytes(content)
    reader.open(tmp_path / "a.dat", raw_type="int8")
    reader.check_all({"array": np.array([1.5, 2])})


def test_any_byte_but_zero_is_true(reader, tmp_path):
    (tmp_path / "a.npy").write_bytes(npy_claiming((3,), "'|b1'", b"\x00\x02\xff"))
    reader.open(tmp_path / "a.npy")
    assert reader.read("array") == b"\x00\x01\x01"


def test_what_is_no_array_of_numbers_is_listed_as_foreign(reader, tmp_path):
    others = {
        "text": np.array(["a"]),
        "dates": np.zeros(2, "M8[s]"),
        "records": np.zeros(2, [("O", "f8"), ("it's: (", "i4", (2,))]),
    }
    members = {f"{name}.npy": npy_bytes(array) for name, array in others.items()}
    members |= {"folder/": "", "notes.txt": "hello", "x.npy": npy_bytes(np.arange(3))}
    (tmp_path / "a.npz").write_bytes(zip_bytes(members))
    reader.open(tmp_path / "a.npz")
    assert sorted(reader.foreign) == sorted([*others, "notes.txt"])
    reader.check_all({"x": np.arange(3)})


def test_zip64_is_read(reader, tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    arrays = {"a": noise("f4", (40,)), "b": noise("i2", (4, 5))}
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    assert b"PK\x06\x06" in (tmp_path / "a.npz").read_bytes()
    reader.open(tmp_path / "a.npz")
    reader.check_all(arrays)


def test_large_deflated_members_are_read_in_any_order_and_leave_nothing(reader, tmp_path):
    arrays = {"a": noise("u1", (900, 1100)) % 5, "b": noise("f8", (300, 200)).copy("F")}
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    reader.open(tmp_path / "a.npz")
    reader.scan("b")
    reader.check_all(arrays, boxes=8)
    assert not list((tmp_path / "spill").iterdir())
    assert reader.bytes_read() < 5 * (tmp_path / "a.npz").stat().st_size

    (tmp_path / "spill").rmdir()
    reader.open(tmp_path / "a.npz")
    with pytest.raises(RefusedError, match="set TMPDIR"):
        reader.scan("a")


def test_memory_does_not_grow_with_a_deflated_member(reader, tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("a.npy", "w") as member,
    ):
        np.save(member, np.zeros(64 << 20, "u1"))
    reader.open(tmp_path / "a.npz")
    reader.scan("a")
    assert reader.peak_mib() < 32


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("rows", [4, 600])
@pytest.mark.parametrize("is_sound", [True, False])
def test_a_checksum_is_checked_in_whatever_order_a_member_is_read(
    reader, tmp_path, method, rows, is_sound
):
    claims = {} if is_sound else {"CRC": 12345}
    members = {"a.npy": npy_bytes(noise("f8", (rows, 100)))}
    (tmp_path / "a.npz").write_bytes(zip_bytes(members, method, **claims))
    reader.open(tmp_path / "a.npz")
    failures = set()
    for row in np.random.default_rng(1).permutation(range(0, rows, 2)):
        try:
            reader.read("a", (row, 0), (min(3, rows - row), 100))
        except RefusedError as failure:
            failures.add(str(failure))
    message = f'"a.npy" in {tmp_path}/a.npz is damaged: it fails its checksum'
    assert failures == (set() if is_sound else {message})


def test_very_scattered_reads_check_a_stored_member_at_once(reader, tmp_path):
    members = {"a.npy": npy_bytes(np.zeros((16_400, 4200), "u1"))}
    (tmp_path / "a.npz").write_bytes(zip_bytes(members, CRC=1))
    reader.open(tmp_path / "a.npz")
    with pytest.raises(RefusedError, match="checksum"):
        reader.read("a", (0, 7), (16_400, 1))


def test_safetensors_of_every_type_are_read(reader, tmp_path):
    arrays = {f"{name}.{shape}é": noise(name, shape) for name in TENSOR_TYPES for shape in SHAPES}
    header, data = {"__metadata__": {"format": "pt", "shape": "any"}}, b"12345678"
    for name, array in arrays.items():
        end = len(data) + array.nbytes
        header[name] = tensor(TENSOR_TYPES[array.dtype.name], array.shape, len(data), end)
        data += array.tobytes()
    header["eights"] = tensor("F8_E4M3", [4], 0, 4)
    header["brain"] = tensor("BF16", [2], 4, 8) | {"extra": [{"shape": -1.5}, None]}
    (tmp_path / "weights").write_bytes(safetensors_bytes(header, data))
    reader.open(tmp_path / "weights")
    assert reader.foreign == {"eights": 'safetensors\' "F8_E4M3"'}
    reader.check("brain", np.frombuffer(b"5678", "u2"), dtype="bfloat16")
    del reader.arrays["brain"]
    reader.check_all(arrays, boxes=1)


@pytest.mark.parametrize(("ends", "order"), [("<", "little"), (">", "big")])
def test_raw_files_are_read_as_the_type_given(reader, tmp_path, ends, order):
    for name in TYPES:
        array = noise(np.dtype(name).newbyteorder(ends), (700,))
        array.tofile(tmp_path / "raw")
        reader.open(tmp_path / "raw", name, order)
        reader.check_all({"array": array})


def test_raw_numbers_that_start_a_little_like_safetensors_are_raw(reader, tmp_path):
    for array in (np.array([2, ord("{"), 0]), np.array([2**62, 0x227B, 0])):
        array.tofile(tmp_path / "raw")
        reader.open(tmp_path / "raw", "int64")
        reader.check_all({"array": array})


ONE = npy_bytes(np.arange(2.0))
PICKLED = npy_bytes(np.array([{}, 1], dtype=object))
DEFLATED = zipfile.ZIP_DEFLATED

BAD_FILES = {
    "empty": (b"", "is empty"),
    "text": (b"1.0 2.0 3.0\n", "--dtype"),
    "text.npy": (b"1.0 2.0 3.0\n", "named as a file in the npy format"),
    "classic.nc": (b"CDF\x01" + bytes(28), "nccopy"),
    "pickled.npy": (PICKLED, "pickled"),
    "pickled member.npy": (npy_bytes(np.zeros(1, [("a", "f8"), ("b", "O")])), "pickled"),
    "pickled.npz": (zip_bytes({"a.npy": ONE, "b.npy": PICKLED}), '"b.npy" in .* pickled'),
    "torch.pt": (zip_bytes({"archive/data.pkl": "..."}), "torch.save"),
    "twice.npy": (ONE + ONE, "too long"),
    "huge.npy": (npy_claiming((10**15,)), "header calls for 8000000000000"),
    "overflow.npy": (npy_claiming((2**32, 2**32)), "overflows"),
    "negative.npy": (npy_claiming((-2,)), "makes no sense"),
    "code.npy": (npy_claiming("(len('ab'),)"), "makes no sense"),
    "nested.npy": (npy_claiming("(" * 30_000), "makes no sense"),
    "deep.npy": (npy_claiming((1,) * 33, data=bytes(8)), "32 dimensions"),
    "long header.npy": (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}", "header calls for"),
    "future.npy": (b"\x93NUMPY\x04\x00" + ONE[8:], "version 4"),
    "huge.npz": (zip_bytes({"a.npy": npy_claiming((10**15,))}, DEFLATED), "header calls for"),
    "bomb.npz": (zip_bytes({"a.npy": ONE}, DEFLATED, file_size=2**50), "claims to hold"),
    "roomy.npz": (zip_bytes({"a.npy": ONE}, file_size=2**40, compress_size=2**40), "no room"),
    "astray.npz": (zip_bytes({"a.npy": ONE, "b.npy": ONE}, header_offset=0), "isn't where"),
    "twice.npz": (zip_bytes({"a.npy": ONE, "b.npy": ONE}).replace(b"b.npy", b"a.npy"), "two"),
    "bzip.npz": (zip_bytes({"a.npy": ONE}, zipfile.ZIP_BZIP2), "other than by deflate"),
    "secret.npz": (zip_bytes({"a.npy": ONE}, flag_bits=1), "encrypted"),
    "long header.safetensors": (struct.pack("<Q", 2**63) + b'{"a"', "header claims"),
    "nested.safetensors": (safetensors_bytes(b'{"a":' + b"[" * 100_000), "isn't the JSON"),
    "negative.safetensors": (safetensors_bytes({"a": tensor("U8", [-1], 0, 0)}), "isn't the JSON"),
    "bare.safetensors": (safetensors_bytes({"a": {"dtype": "U8"}}), "lacks"),
    "huge.safetensors": (safetensors_bytes({"a": tensor("U8", [2**60], 0, 2**60)}), "calls for"),
    "shape.safetensors": (safetensors_bytes({"a": tensor("U8", [2**60], 0, 1)}, b"1"), "claims"),
    "overlap.safetensors": (
        safetensors_bytes({"a": tensor("U8", [2], 0, 2), "b": tensor("U8", [2], 1, 3)}, b"123"),
        "offsets 1 to 3",
    ),
}


def test_a_bad_file_is_refused_by_name_and_cheaply(reader, tmp_path):
    for name, (content, reason) in BAD_FILES.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(RefusedError, match=reason) as refusal:
            reader.open(tmp_path / name)
        assert str(tmp_path / name) in str(refusal.value)
    assert reader.peak_mib() < 32


def test_what_is_no_file_or_has_no_whole_number_of_cells_is_refused(reader, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "odd").write_bytes(bytes(12))
    reasons = {"pipe": "pipe", ".": "folder", "absent": "no such file", "odd": "no whole number"}
    for name, reason in reasons.items():
        with pytest.raises(RefusedError, match=reason):
            reader.open(tmp_path / name, "float64")


def test_a_deflated_member_that_ends_early_is_refused(reader, tmp_path):
    content = npy_claiming((100,), data=noise("f8", (50,)).tobytes())
    archive = zip_bytes({"a.npy": content}, DEFLATED, file_size=len(content) + 400)
    (tmp_path / "a.npz").write_bytes(archive)
    reader.open(tmp_path / "a.npz")
    with pytest.raises(RefusedError, match="fewer than"):
        reader.read("a")


SAMPLES = {
    "a.npy": ONE,
    "a.npz": zip_bytes({"array.npy": ONE}),
    "deflated.npz": zip_bytes({"array.npy": ONE}, DEFLATED),
    "a.safetensors": safetensors_bytes({"array": tensor("F64", [2], 0, 16)}, ONE[-16:]),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_cut_off_anywhere_is_refused(reader, tmp_path, name):
    for length in range(1, len(SAMPLES[name])):
        (tmp_path / f"{length}{name}").write_bytes(SAMPLES[name][:length])
        with pytest.raises(RefusedError, match=r"cut off|damaged"):
            reader.open(tmp_path / f"{length}{name}", "uint8")


@pytest.mark.parametrize("name", ["a.npz", "deflated.npz"])
def test_no_changed_byte_of_an_archive_gives_other_numbers(reader, tmp_path, name):
    for at in range(len(SAMPLES[name])):
        for mask in (0x01, 0xFF):
            content = bytearray(SAMPLES[name])
            content[at] ^= mask
            path = tmp_path / f"{at}-{mask}.npz"
            path.write_bytes(content)
            try:
                reader.open(path)
                cells = reader.foreign or reader.read("array")
            except RefusedError:
                continue
            assert reader.foreign or cells == plain_bytes(np.arange(2.0))


def test_a_file_that_shrinks_after_it_is_opened_gives_an_error(reader, tmp_path):
    (tmp_path / "a.npy").write_bytes(ONE)
    reader.open(tmp_path / "a.npy")
    os.truncate(tmp_path / "a.npy", len(ONE) - 1)
    with pytest.raises(RefusedError, match="cut off while"):
        reader.read("array")
