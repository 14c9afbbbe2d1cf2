"""KIND STORE ACTION: one of several ranks, of `mpi` or `torch`, which saves or loads."""

import os
import sys
from pathlib import Path

import numpy as np
import perdure

sys.path.append(str(Path(__file__).parents[1]))
from states import assert_same, noise

kind, store, action = sys.argv[1:]
if kind == "mpi":
    from mpi4py import MPI

    group = MPI.COMM_WORLD
else:
    import torch.distributed as dist

    rank, size = (int(os.environ[name]) for name in ("RANK", "WORLD_SIZE"))
    dist.init_process_group("gloo", f"file://{store} {action} {size}", rank=rank, world_size=size)
    group = dist.group.WORLD


def state_of(rank):
    common = {"model": {"w": noise(300_000), "b": noise(3, 1)}, "step": 7}
    return common | {"generator": noise(5, 10 + rank), "samples": 100 * rank}


def expect(kind, message, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except kind as error:
        if message not in str(error):
            raise
    else:
        raise AssertionError("nothing was raised")


with perdure.open(store, group=group) as run:
    mine = state_of(run.rank)
    if action == "save":
        assert run.latest("train") is None
        broken = mine | {"step": object()} if run.rank == 1 else mine
        expect(perdure.Error, "state['step']", run.save, "train", 1, broken)
        run.start("train", 1, mine | {"model": perdure.Replicated(mine["model"])})
        run.due()
        run.save("train", 2, mine)
        assert run.wait() == "durable"
        assert_same(run.load("train", 1), mine)
        into = state_of(9)
        says = "`into` lacks" if run.rank else "rank 1: the keys of state differ"
        expect(perdure.Mismatch, says, run.load, "train", into={} if run.rank else into)
        assert_same(into, state_of(9))
        assert_same(run.load("train", into=into), mine)
    else:
        assert run.latest("train") == 2
        expect(perdure.Mismatch, "state['generator'] differed", run.load, "train")
        expect(perdure.Mismatch, "state['samples'] differed", run.load, "train", keys=["samples"])
        into = {"model": {"w": np.zeros(300_000), "b": np.zeros(3)}, "step": 0}
        run.load("train", keys=["model", "step"], into=into)
        assert_same(into, {key: mine[key] for key in into})
        assert_same(run.load("train", rank=run.rank % 2), state_of(run.rank % 2))
        keys = ["model"] if run.rank else ["step"]
        assert_same(run.load("train", keys=keys), {keys[0]: mine[keys[0]]})

if kind == "torch":
    import sharded

    sharded.main(store, action)
    dist.destroy_process_group()
