"""Saving on some ranks and loading on others. The ranks make their own assertions."""

import importlib.util
import shutil

import numpy as np
import perdure
import pytest
from states import assert_same, noise


def launch(place, kind, ranks, action):
    command = place.program("ranks.py", kind, place.store, action)
    if kind == "mpi":
        # With mpi4py as the runner, an exception on one rank ends all.
        return place.run("mpiexec.openmpi", "-n", ranks, command[0], "-m", "mpi4py", *command[1:])
    started = [place.start(*command, RANK=rank, WORLD_SIZE=ranks) for rank in range(ranks)]
    return [place.finish(process) for process in started]


def test_mpi_ranks_store_what_they_share_once_and_load_on_one_and_three(place):
    if not importlib.util.find_spec("mpi4py") or not shutil.which("mpiexec.openmpi"):
        pytest.skip("mpi4py or Open MPI is missing")
    launch(place, "mpi", 2, "save")
    assert [(one.ranks, one.bytes // 100_000) for one in perdure.ls(place.store)] == [(2, 24)] * 2
    for ranks in (1, 3):
        launch(place, "mpi", ranks, "load")
    with perdure.open(place.store) as run:
        assert_same(run.load("train", rank=1)["generator"], noise(5, 11))


def test_torch_ranks_do_too_and_their_shards_are_cut_anew(place):
    torch = pytest.importorskip("torch")
    launch(place, "torch", 2, "save")
    for ranks in (1, 3):
        launch(place, "torch", ranks, "load")
    place.perdure("export", place.store, "sharded", "whole.npz", "--region", "model.*")
    with np.load("whole.npz") as exported:
        expected = torch.load(f"{place.store}.pt")["model"]["0.weight"]
        assert_same(exported["model.0.weight"], expected.numpy())


def test_without_a_group_one_process_saves_and_others_that_were_open_load(place, monkeypatch):
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with perdure.open(place.store) as first, perdure.open(place.store) as second:
        first.save("train", 1, noise(9))
        first.wait()
        assert_same(second.load("train"), noise(9))


def test_anything_else_is_no_group(place):
    with pytest.raises(perdure.InvalidArgument, match="mpi4py communicator"):
        perdure.open(place.store, group="world")
