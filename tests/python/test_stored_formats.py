"""What earlier builds have stored. Add to tests/fixtures, and never change what is there."""

import collections
import gzip
import shutil
from pathlib import Path

import numpy as np
import perdure
import pytest
from states import assert_same

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures" / "1"
GRID = np.arange(6, dtype="f4").reshape(2, 3)
STATE = {
    "scalars": [None, True, -7, 2**70, -0.0, float("nan"), 1 - 2j, "é\0", b"\0\xff"],
    "loss": 0.25,
    "blob": bytes(range(256)) * 8,
    "others": (bytearray(b"ab"), range(1, 9, 2), Path("a/b"), {1, "a"}, frozenset([(1, 2)])),
    "keys": {0: [], "0": {}, (1, "a"): (), np.int32(9): np.float32(1.5)},
    "collections": [
        collections.OrderedDict(b=1, a=2),
        collections.Counter({30: 1}),
        collections.defaultdict(list, a=[1]),
    ],
    "arrays": {
        "grid": GRID,
        "tied": GRID,
        "fortran": np.asfortranarray(GRID + 1),
        "big-endian": np.arange(3, dtype=">i2"),
        "dates": np.array(["2030-01-31"], "datetime64[D]"),
        "records": np.array([(1, 2.5)], [("a", "i2"), ("b", "f8")]),
        "empty": np.zeros((0, 3)),
    },
}


def tensors(torch):
    return {
        "weight": torch.nn.Parameter(torch.tensor([[1.0, 2.0], [3.0, 4.0]])),
        "half": torch.tensor([0.5, -2.0], dtype=torch.bfloat16),
        "facts": [torch.Size([2, 3]), torch.float16, torch.device("cpu")],
    }


@pytest.fixture(name="run")
def run_fixture(place):
    with perdure.open(shutil.copytree(FIXTURES / "python", place.store)) as run:
        yield run


def test_a_state_loads(run):
    state = run.load("state", 3)
    assert_same(state, STATE)
    assert state["arrays"]["tied"] is state["arrays"]["grid"]
    assert state["arrays"]["fortran"].flags.f_contiguous


def test_tensors_load(run):
    torch = pytest.importorskip("torch")
    assert_same(run.load("tensors", 3), tensors(torch))


def test_a_table_that_was_killed_in_persistent_memory_opens_at_its_last_batch(place):
    path = place.memory / "table"
    path.write_bytes(gzip.decompress((FIXTURES / "table.pmem.gz").read_bytes()))
    with perdure.Table.open(f"pmem:{path}") as table:
        assert (table.rows, table.dim, table.batch, table.cursor) == (8, 2, 2, {"file": 5})
        rows = table.lookup(np.arange(8)).tolist()
    assert rows == [[0, 0], [1, 2], [0, 0], [0, 0], [0, 0], [5, 6], [0, 0], [0, 0]]
