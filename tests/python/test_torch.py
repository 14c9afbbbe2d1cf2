"""Tensors, training, and torch.distributed.checkpoint in one process."""

import signal

import numpy as np
import perdure
import pytest
from states import assert_same

torch = pytest.importorskip("torch")
dcp = pytest.importorskip("torch.distributed.checkpoint")
perdure_dcp = pytest.importorskip("perdure.dcp")
pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is disabled")


@pytest.fixture(name="run")
def run_fixture(place):
    with perdure.open(place.store) as run:
        yield run


def test_tensors_come_back_as_they_went_in(run):
    grid = torch.randn(2, 3, 4, 5)
    types = ["bool", "uint8", "int8", "int64", "uint16", "float16", "bfloat16", "float64"]
    types += ["complex64", "float8_e4m3fn"]
    state = {
        "types": [(9 * grid.abs()).to(getattr(torch, name)) for name in types],
        "shapes": [torch.tensor(3.5), torch.tensor(True), torch.zeros(0, 3), grid[0, 0, :1, 0]],
        "strides": [grid.mT, grid[:, ::2, 1], grid[0, 0, 0].expand(3, 5), (1j * grid).conj()],
        "channels": grid.contiguous(memory_format=torch.channels_last),
        "learnt": [torch.nn.Parameter(grid + 1), (grid + 2).requires_grad_()],
        "others": [grid.shape, torch.bfloat16, torch.device("cpu"), torch.get_rng_state()],
        "module": torch.nn.BatchNorm1d(3).state_dict(),
    }
    run.save("train", 1, state)
    loaded = run.load("train")
    assert_same(loaded, state)
    assert loaded["channels"].stride() == state["channels"].stride()


def tied_model():
    model = torch.nn.Sequential(torch.nn.Embedding(500, 64), torch.nn.Linear(64, 500))
    model[1].weight = model[0].weight
    return model


def test_tied_weights_are_stored_once_and_into_fills_a_models_own(run):
    model, other = tied_model(), tied_model()
    run.save("train", 1, model.state_dict())
    assert run.versions()[0].bytes < 1.1 * model[0].weight.nbytes
    loaded = run.load("train")
    assert loaded["0.weight"] is loaded["1.weight"]
    run.load("train", into=other.state_dict())
    assert_same(other.state_dict(), model.state_dict())
    assert other[0].weight is other[1].weight


def test_into_takes_parameters_strided_tensors_and_numpys_arrays(run):
    grid = torch.randn(3, 4)
    run.save("train", 1, [grid, grid + 1, (grid + 2).numpy(), grid + 3])
    into = [
        torch.nn.Parameter(torch.zeros(3, 4)),
        torch.nn.Parameter(torch.zeros(4, 3).T),
        torch.zeros(3, 4),
        np.zeros((3, 4), "f4"),
    ]
    run.load("train", into=into)
    assert all(torch.equal(torch.as_tensor(into[index]), grid + index) for index in range(4))
    with pytest.raises(perdure.WrongType, match="can't be written"):
        run.load("train", into=[torch.zeros(4).expand(3, 4), *into[1:]])


@pytest.mark.parametrize(
    "make", [lambda: torch.eye(2).to_sparse(), lambda: torch.eye(2, device="meta"), tied_model]
)
def test_what_has_no_plain_values_is_refused_by_its_key(run, make):
    with pytest.raises(perdure.WrongType, match=r"state\['odd'\]"):
        run.save("train", 1, {"odd": make()})


def test_an_overlapped_save_has_the_values_of_its_call(place):
    weight = torch.nn.Parameter(torch.randn(1 << 20))
    weight.grad = torch.ones_like(weight)
    optimizer = torch.optim.SGD([weight], 1)
    state = {"weight": weight.detach(), "running": torch.zeros(3), "count": np.zeros(1)}
    before = {"weight": weight.detach().clone(), "running": torch.zeros(3), "count": np.zeros(1)}
    # The copy takes as long as the flush.
    with perdure.open(place.store, staging_size="1MiB", persistent_bandwidth="20MB/s") as run:
        run.save("train", 1, state, overlap=optimizer)
        state["running"] += 1
        state["count"] += 1
        optimizer.step()
        assert_same(run.load("train"), before)


def test_a_killed_training_run_resumes_bit_for_bit(place):
    undisturbed = place.start(*place.program("training.py", "calm", "calm.pt"))
    place.run(*place.program("training.py", place.store, "out.pt", 7), expect=-signal.SIGKILL)
    resumed = place.run(*place.program("training.py", place.store, "out.pt"))
    assert (resumed.stdout, resumed.stderr) == ("from 7\n", "")
    place.finish(undisturbed)
    assert_same(*(torch.load(name, weights_only=False) for name in ("out.pt", "calm.pt")))
    assert perdure.diff("calm", place.store).verdict == "same"


def test_dcp_stores_no_pickle_and_says_what_is_missing(place, run):
    state = {
        "w": torch.randn(4, 3),
        "scalar": torch.tensor(2),
        "empty": torch.zeros(0),
        "betas": (0.9, 1),
    }
    with pytest.raises(perdure.NotFound):
        perdure_dcp.StorageReader(run, "train")
    dcp.async_save(state, storage_writer=perdure_dcp.StorageWriter(run, "train", 1)).result()
    run.wait()
    assert b"data.pkl" not in place.packs()[0].read_bytes()
    into = {
        "w": torch.zeros(3, 4).T,
        "scalar": torch.tensor(0),
        "empty": torch.zeros(0),
        "betas": (),
    }
    dcp.load(into, storage_reader=perdure_dcp.StorageReader(run, "train"))
    assert_same(into, state)
    with pytest.raises(perdure.Mismatch, match=r"perdure\.dcp"):
        run.load("train")
    with pytest.raises(dcp.CheckpointException, match=r"state\['odd'\]"):
        dcp.save({"odd": object()}, storage_writer=perdure_dcp.StorageWriter(run, "train", 2))
    assert run.latest("train") == 1
