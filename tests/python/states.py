"""Says whether state came back as it went in."""

import struct
import sys

import numpy as np


def bytes_of(tensor):
    torch = sys.modules["torch"]
    plain = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach())
    return plain.reshape(-1).view(torch.uint8).numpy().tobytes() if plain.numel() else b""


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, dict):
        assert_same(list(found.items()), list(expected.items()))
        assert getattr(found, "__dict__", None) == getattr(expected, "__dict__", None)
        assert getattr(found, "default_factory", 0) == getattr(expected, "default_factory", 0)
    elif isinstance(expected, list | tuple):
        assert len(found) == len(expected)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray | np.generic):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert found.tobytes() == expected.tobytes()
    elif hasattr(expected, "requires_grad"):
        facts = ("dtype", "shape", "requires_grad")
        assert [getattr(found, fact) for fact in facts] == [
            getattr(expected, fact) for fact in facts
        ]
        assert bytes_of(found) == bytes_of(expected)
    elif isinstance(expected, float):
        assert struct.pack("d", found) == struct.pack("d", expected)
    else:
        assert found == expected


def noise(count, seed=0):
    return np.random.default_rng(seed).random(count)


def damage(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
