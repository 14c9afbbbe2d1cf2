"""Drives programs/array_reader.cpp, and makes the files that numpy and h5py don't."""

import json
import os
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from launcher import BUILD

READER = BUILD / "tests" / "array_reader"
DATA = Path(os.environ.get("PERDURE_TEST_DATA", "/nonexistent"))

needs_hdf5 = pytest.mark.skipif(
    not (BUILD / "lib/perdure/libperdure-hdf5.so").exists(), reason="built without HDF5"
)

TENSOR_TYPES = {
    "bool": "BOOL",
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    "complex64": "C64",
}
TYPES = [*TENSOR_TYPES, "complex128"]


def noise(dtype, shape, seed=0):
    """Any bits at all, so NaNs with payloads too."""
    random = np.random.default_rng(seed)
    if np.dtype(dtype) == bool:
        return np.asarray(random.integers(2, size=shape), dtype=bool)
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(random.bytes(size), dtype).reshape(shape)


def plain_bytes(array):
    """Little-endian, in C order."""
    array = np.asarray(array)
    return (array.byteswap() if array.dtype.byteorder == ">" else array).tobytes()


def safetensors_bytes(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def load_safetensors(path):
    """Checks what the format's own library does. BF16 comes as its bits."""
    content = path.read_bytes()
    (length,) = struct.unpack_from("<Q", content)
    header, data = json.loads(content[8 : 8 + length].decode()), content[8 + length :]
    assert all(isinstance(value, str) for value in header.pop("__metadata__", {}).values())
    dtypes = {code: name for name, code in TENSOR_TYPES.items()} | {"BF16": "uint16"}
    arrays, done = {}, 0
    for name, tensor in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        start, end = tensor["data_offsets"]
        dtype = np.dtype(dtypes[tensor["dtype"]])
        assert start == done
        assert (8 + length + start) % dtype.itemsize == 0
        arrays[name], done = np.frombuffer(data[start:end], dtype).reshape(tensor["shape"]), end
    assert done == len(data)
    return arrays


class RefusedError(Exception):
    pass


@dataclass
class Listed:
    index: int
    type: str
    element_size: int
    shape: tuple
    grain: tuple


class Reader:
    """`arrays` and `foreign` are those of the last file, by name, or by name and rank."""

    def __init__(self, process):
        self.process = process

    def ask(self, *words):
        self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        self.process.stdin.flush()
        verdict, _, rest = self._line().partition(" ")
        if verdict == "error":
            raise RefusedError(rest)
        assert verdict == "ok", "the reader died"
        return rest.split()

    def open(self, path, raw_type="-", order="little"):
        self.format, count = self.ask("open", raw_type, order, path)
        self.arrays, self.foreign = {}, {}
        for index in range(int(count)):
            digits, rank, kind, rest = self._line().split(" ", 3)
            name = os.fsdecode(bytes.fromhex(digits))
            if kind == "foreign":
                self.foreign[name] = rest
                continue
            (size, *shape), grain = (tuple(map(int, part.split())) for part in rest.split("/"))
            key = name if rank == "-" else (name, int(rank))
            self.arrays[key] = Listed(index, kind, size, tuple(shape), grain)

    def read(self, name, start=None, shape=None):
        listed = self.arrays[name]
        if start is None:
            start, shape = [0] * len(listed.shape), listed.shape
        (count,) = self.ask("read", listed.index, *start, *shape)
        return self.process.stdout.read(int(count))

    def scan(self, name):
        self.ask("scan", self.arrays[name].index)

    def bytes_read(self):
        return int(self.ask("meter")[0])

    def peak_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def check(self, name, expected, boxes=4, dtype=None):
        """Reads all of an array, and then random boxes."""
        expected = np.asarray(expected)
        listed = self.arrays[name]
        assert (listed.type, listed.shape) == (dtype or expected.dtype.name, expected.shape), name
        assert self.read(name) == plain_bytes(expected), name
        random = np.random.default_rng(expected.size)
        for _ in range(boxes if expected.size > 1 else 0):
            start = [random.integers(n) * random.integers(2) for n in expected.shape]
            room = np.subtract(expected.shape, start)
            shape = [random.choice([1, n, *random.integers(1, n + 1, size=2)]) for n in room]
            box = tuple(slice(at, at + n) for at, n in zip(start, shape, strict=True))
            assert self.read(name, start, shape) == plain_bytes(expected[box]), (name, box)

    def check_all(self, expected, **options):
        assert sorted(self.arrays) == sorted(expected)
        for name, array in expected.items():
            self.check(name, array, **options)

    def _line(self):
        return self.process.stdout.readline().decode(errors="replace").rstrip("\n")


@pytest.fixture(name="reader")
def reader_fixture(tmp_path):
    """Its temporary files go in tmp_path/"spill". It must print no errors of its own."""
    (tmp_path / "spill").mkdir()
    errors = tmp_path / "reader.err"
    with (
        errors.open("w") as stderr,
        subprocess.Popen(
            [READER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=os.environ | {"TMPDIR": str(tmp_path / "spill")},
        ) as process,
    ):
        yield Reader(process)
    assert (process.returncode, errors.read_text()) == (0, "")
