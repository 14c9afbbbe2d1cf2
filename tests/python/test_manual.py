"""Runs the manual's Python examples.

Each section has a scene: a generator that adds the names which its examples take for granted,
yields while they run, and then checks what they did.
"""

import contextlib
from pathlib import Path

import numpy as np
import perdure
import pytest
import s3_servers
from manual import Stage, blocks_in
from pools import Pools

SCENES = {}
# Tables of ten million rows would take gigabytes.
SMALLER = {"10**7": "100", "10**6": "10"}


class Names:
    """An example's global variables, and the stage that it runs on."""

    def __init__(self, stage, cleanup):
        self.stage = stage
        self.enter = cleanup.enter_context
        self.perdure = perdure
        self.np = np

    def add_model(self):
        self.torch = torch = pytest.importorskip("torch")
        self.model = torch.nn.Linear(4, 1)
        self.optimizer = torch.optim.Adam(self.model.parameters())
        self.state = {"model": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}
        self.step = 7

    def train_one_step(self):
        self.model(self.torch.ones(4)).backward()
        self.optimizer.step()

    def pool_url(self):
        return self.stage.adapt("pool://node7:7500/run")


def scene(section):
    return lambda function: SCENES.setdefault(section, contextlib.contextmanager(function))


def versions(store="run-a"):
    return [one.version for one in perdure.ls(store)]


@contextlib.contextmanager
def skipping_on(text):
    try:
        yield
    except perdure.Error as error:
        if text not in str(error):
            raise
        pytest.skip(str(error))


@contextlib.contextmanager
def process_group(torch):
    store = f"file://{Path('rendezvous').resolve()}"
    torch.distributed.init_process_group("gloo", store, rank=0, world_size=1)
    try:
        yield
    finally:
        torch.distributed.destroy_process_group()


@scene("README.md")
def save_and_load(names, _):
    names.add_model()
    del names.state
    yield
    assert names.state["model"]["weight"].equal(names.model.weight)


@scene("python.md")
def resume_training(names, _):
    names.add_model()
    with perdure.open("run-a") as run:
        run.save("train", 7, names.state | {"step": 7})
    trained = []
    names.steps, names.train_one_step = 10, lambda: trained.append(names.step)
    yield
    assert trained == [8, 9, 10]


@scene("python.md#overlap-the-copy-with-training")
def overlap(names, _):
    names.add_model()
    with perdure.open("run-a") as names.run:
        yield
        names.train_one_step()
    assert versions() == [7]


@scene("python.md#several-ranks")
def group(names, _):
    names.add_model()
    with process_group(names.torch):
        yield
        with names.run:
            names.run.save("train", 7, names.state)
    assert versions() == [7]


@scene("python.md#sharded-tensors")
def sharded(names, _):
    names.add_model()
    with (
        process_group(names.torch),
        perdure.open("run-a", group=names.torch.distributed.group.WORLD) as names.run,
    ):
        yield
    assert versions() == [7]


@scene("python.md#lightning")
def lightning_plugin(names, _):
    lightning = pytest.importorskip("lightning")
    # Left to find its cluster, Lightning would start MPI in this process.
    here = pytest.importorskip("lightning.pytorch.plugins.environments").LightningEnvironment()
    names.Trainer = lambda plugins: lightning.Trainer(plugins=[*plugins, here], logger=False)
    yield
    names.trainer.strategy.save_checkpoint({"step": 7}, "last.ckpt")
    names.trainer.strategy.checkpoint_io.teardown()
    assert len(versions()) == 1


@scene("python.md#listing-and-comparing")
def two_runs(names, _):
    for store, value in (("run-a", 0.0), ("run-b", 1e-3)):
        with perdure.open(store) as run:
            run.save("train", 7, {"weight": np.full(4, value)})
    yield
    assert (names.report.verdict, names.report.first_version) == ("different", 7)


@scene("python.md#arrays-in-a-pool")
def objects(names, _):
    names.points = points = np.eye(3)
    yield
    assert names.points is not points
    assert np.array_equal(names.points, points)


@scene("python.md#sharing")
def sharing(names, _):
    names.pool, names.weights = names.enter(perdure.Pool(names.pool_url())), np.eye(3)
    yield
    assert names.publication.version == names.version
    assert np.array_equal(names.publication.array, names.weights)


@scene("allocations.md")
def heap(names, _):
    names.steps, names.cells = 3, 4
    with skipping_on("no hwloc plug-in"):
        yield
    assert (names.history.shape, names.cold.memory_class) == ((3, 4), "local")


@scene("far.md")
def far_array(names, environment):
    environment.setenv("PERDURE_POOL", names.pool_url())
    names.rows, names.cols = 512, 512
    with skipping_on("cannot open a userfaultfd"), open("rows", "wb") as names.file:
        yield
    assert np.fromfile("rows").reshape(10, 512).sum(axis=1).tolist() == [0] * 5 + [512] + [0] * 4


@scene("models.md")
def search(names, _):
    names.add_model()
    names.fine_tune = lambda model: 0.25
    with perdure.ModelCache.open(names.stage.adapt("/lustre/search")) as cache:
        cache.put("base", names.model.state_dict())
        yield
        assert {one.name: one.parent for one in cache.list()}["trial-7"] == "base"


@scene("recording.md#marking-phases")
def phase(names, _):
    names.batches = iter([7])
    yield
    assert names.batch == 7


@scene("tables.md")
def table(names, _):
    names.unique_ids, names.ids, names.offset, names.gradient = [1, 2], [1, 1, 2], 7, 0.5
    yield
    with perdure.Table.open("emb", rows=100, dim=64) as table:
        assert (table.batch, table.cursor, table.lookup([2])[0, 0]) == (1, 7, -0.5)


@scene("tables.md#with-pytorch")
def embedding_bags(names, _):
    names.torch = torch = pytest.importorskip("torch")

    class Model(torch.nn.Module):
        def __init__(self, *bags):
            super().__init__()
            self.bags, self.dense = torch.nn.ModuleList(bags), torch.nn.Linear(64, 1)

        def forward(self, ids):
            return sum(self.dense(bag(ids)) for bag in self.bags).sum()

    names.Model = Model
    names.read_from = lambda first: ((n, torch.tensor([[n, 9]])) for n in range(first, 3))
    yield
    with perdure.TableGroup.open("run-a", {"user": (100, 64), "item": (10, 64)}) as group:
        assert (group.batch, group.cursor) == (3, 3)
        assert group["user"].lookup([9]).any()


@scene("tables.md#snapshots")
def snapshot(names, _):
    names.group = group = names.enter(perdure.TableGroup.open("run-a", {"user": (100, 4)}))
    with group.update(1):
        group["user"].assign([3], np.ones((1, 4), np.float32))
    with skipping_on("plug-in"):
        yield
    with names.copy as copy:
        assert (copy.batch, copy["user"].lookup([3]).sum()) == (1, 4)


def test_every_example_has_a_scene_and_every_scene_an_example():
    assert {block.section for block in blocks_in("python")} == {*SCENES}


@pytest.mark.parametrize("section", SCENES)
def test_the_examples_of(place, monkeypatch, section):
    with Pools() as pools, s3_servers.mock() as s3, contextlib.ExitStack() as cleanup:
        for name, value in (pools.environment | s3.variables | {"HOME": str(place.disk)}).items():
            monkeypatch.setenv(name, value)
        names = Names(Stage(place.disk, pools), cleanup)
        with SCENES[section](names, monkeypatch):
            for block in blocks_in("python", section=section):
                text = names.stage.adapt(block.text)
                for large, small in SMALLER.items():
                    text = text.replace(large, small)
                exec(compile("\n" * (block.line - 1) + text, block.path, "exec"), vars(names))
