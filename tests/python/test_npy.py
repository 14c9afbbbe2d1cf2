"""Mutations of the .npy files that a pool may hold."""

import ast
import io
import random

import numpy as np
import perdure
import pytest
from perdure import _npy

SAMPLES = [
    np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    np.zeros((0, 3), np.int8),
    np.array(1, "datetime64[s]"),
    np.ones(2, [("a", "f4", (2,)), ("inner", [("n", ">i2"), ("text", "U2")])]),
]
ODD = [None, True, -1, 0, 2**31, 2**63, 2**70, 0.5, "", "O", "T", "S0", "V0", "a", "2f8", "f8,O"]
ODD += [b"", b"\0", (), [], {}, {1}, (0, 2**70), (1,) * 65, ("f8", 2**40), ("", "V0"), ("i8", "O")]


def npy_of(array):
    file = io.BytesIO()
    np.lib.format.write_array(file, array)
    return file.getvalue()


def with_other_bytes(stored, dice):
    at = dice.randrange(len(stored))
    new = dice.choice([dice.randbytes(1), b"", b"\\", b"\0", b"(" * 300, b"-", b"9" * 20, b"1e999"])
    return stored[:at] + new + stored[at + dice.choice([len(new), 1, len(stored)]) :]


def with_other_part(value, dice):
    if not isinstance(value, list | tuple) or not value or dice.random() < 0.3:
        return dice.choice(ODD)
    parts = list(value)
    at = dice.randrange(len(parts))
    parts[at] = with_other_part(parts[at], dice)
    return type(value)(parts)


def with_other_fields(stored, dice):
    """The header stays a literal of the right length, so that the change gets further."""
    end = 10 + int.from_bytes(stored[8:10], "little")
    fields = ast.literal_eval(stored[10:end].decode())
    for key in dice.sample(sorted(fields), dice.choice([1, 1, 2])):
        fields[key] = with_other_part(fields[key], dice)
    header = repr(fields).encode()
    return stored[:8] + len(header).to_bytes(2, "little") + header + stored[end:]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")
@pytest.mark.parametrize("mutate", [with_other_bytes, with_other_fields])
def test_a_mutated_file_is_a_view_of_its_own_bytes_or_raises_an_error_of_ours(mutate):
    dice, outcomes = random.Random(1), set()
    for _ in range(5000):
        stored = mutate(npy_of(dice.choice(SAMPLES)), dice)
        try:
            array = _npy.decode("file", np.frombuffer(stored, np.uint8), None)
        except perdure.Error as error:
            outcomes.add(type(error))
            continue
        outcomes.add(None)
        assert not array.dtype.hasobject, stored
        assert array.nbytes == len(stored) - 10 - int.from_bytes(stored[8:10], "little"), stored
    assert {None, perdure.Mismatch} <= outcomes <= {None, perdure.Mismatch, perdure.Unsupported}
