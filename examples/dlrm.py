"""A small DLRM that learns to predict clicks, and goes on from its last batch when it is run again.

    python examples/dlrm.py run-a --batches 400         # kill it at any time
    python examples/dlrm.py run-a --batches 400         # the same checksum as if you hadn't

A sample's numbers go through one perceptron, and its ids through the tables. The dot products of
all those vectors go through another. The clicks are made up, from a hidden taste for each id.
"""

import argparse
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import perdure
import perdure.nn
import torch

NUMBERS = 13  # Features of a sample that aren't ids.


@dataclass(frozen=True)
class Shape:
    tables: int = 4
    rows: int = 100_000
    dim: int = 16
    samples: int = 512  # In a batch.
    bag: int = 2  # Ids of each table in a sample.
    hidden: tuple[int, ...] = (64,)
    skew: float = 1.05  # The k-th most common id turns up in proportion to 1 / k ** skew.


@dataclass(frozen=True)
class Batch:
    numbers: torch.Tensor
    ids: torch.Tensor  # By table, sample and place in the bag.
    clicks: torch.Tensor


def make_batch(shape: Shape, position: int) -> Batch:
    """The same for the same position, which is therefore all that the cursor needs."""
    random = np.random.default_rng(position)
    uniform = random.random((shape.tables, shape.samples, shape.bag))
    power = 1 - shape.skew
    ranks = (1 + uniform * ((shape.rows + 1) ** power - 1)) ** (1 / power)
    # Common ids lie all over a table, as hashed ones do.
    ids = (ranks.astype(np.int64) * 2_654_435_761) % shape.rows
    numbers = random.standard_normal((shape.samples, NUMBERS), np.float32)
    tastes = np.sin(ids * 12.9898 + np.arange(shape.tables)[:, None, None])
    appeal = 4 * tastes.sum((0, 2)) / np.sqrt(shape.tables * shape.bag) + numbers[:, 0]
    clicks = (random.logistic(size=shape.samples) < appeal).astype(np.float32)
    return Batch(*map(torch.from_numpy, (numbers, ids, clicks)))


def layers(*widths: int) -> torch.nn.Sequential:
    pairs = [(torch.nn.Linear(*pair), torch.nn.ReLU()) for pair in itertools.pairwise(widths)]
    return torch.nn.Sequential(*[layer for pair in pairs for layer in pair][:-1])


class Dlrm(torch.nn.Module):
    def __init__(self, shape: Shape, bags: Sequence[torch.nn.Module]) -> None:
        super().__init__()
        self.bags = torch.nn.ModuleList(bags)
        self.bottom = layers(NUMBERS, shape.hidden[-1], shape.dim)
        self.pairs = torch.triu_indices(shape.tables + 1, shape.tables + 1, 1).tolist()
        self.top = layers(shape.dim + len(self.pairs[0]), *shape.hidden, 1)

    def loss(self, batch: Batch, device: str = "cpu") -> Any:
        dense = self.bottom(batch.numbers.to(device))
        pooled = [bag(ids) for bag, ids in zip(self.bags, batch.ids.to(device), strict=True)]
        vectors = torch.stack([dense, *pooled], 1)
        products = (vectors @ vectors.mT)[:, self.pairs[0], self.pairs[1]]
        logits = self.top(torch.cat([dense, products], 1)).squeeze(1)
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, batch.clicks.to(device))


def open_tables(location: str, shape: Shape, **options: Any) -> perdure.TableGroup:
    def small_values(table: int, first: int, count: int) -> npt.NDArray[np.float32]:
        uniform = np.random.default_rng([table, first]).random((count, shape.dim), np.float32)
        return (uniform - np.float32(0.5)) / np.float32(10)

    names = [f"feature{table}" for table in range(shape.tables)]
    return perdure.TableGroup.open(
        location,
        dict.fromkeys(names, (shape.rows, shape.dim)),
        initial={name: functools.partial(small_values, table) for table, name in enumerate(names)},
        **options,
    )


def train(
    group: perdure.TableGroup,
    shape: Shape,
    batch_at: Callable[[int], Batch],
    device: str = "cpu",
    protects_dense: bool = True,
) -> Iterator[float]:
    """Gives the loss of each batch, once that is committed."""
    torch.manual_seed(0)
    adagrad = perdure.RowwiseAdagrad(lr=0.1)
    bags = [perdure.nn.EmbeddingBag(group[name], adagrad, mode="sum") for name in group]
    model = Dlrm(shape, bags).to(device)
    optimizer = torch.optim.Adagrad(model.parameters(), lr=0.02)
    if protects_dense:
        group.protect("model", model)  # These two restore, if there is anything to.
        group.protect("optimizer", optimizer)

    start = group.cursor or 0
    following = batch_at(start)
    for position in itertools.count(start):
        batch, following = following, batch_at(position + 1)
        for bag, ids in zip(bags, following.ids, strict=True):
            bag.prepare(group.batch + 2, ids)  # They are fetched while this batch runs.
        with group.update(group.batch + 1, cursor=position + 1):
            loss = model.loss(batch, device)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        yield loss.item()


def checksum(group: perdure.TableGroup) -> str:
    digest = hashlib.sha256()
    for name in group:
        digest.update(group[name].lookup(np.arange(group[name].rows)).tobytes())
    for tensor in group.dense().get("model", {}).values():
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n", maxsplit=1)[0])
    parser.add_argument("location", help="a folder, pmem:FILE or pool://HOST:PORT/NAME")
    parser.add_argument("--batches", type=int, default=400)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--snapshots", help="a store, for a snapshot at the end")
    given = parser.parse_args()
    shape = Shape()
    with open_tables(given.location, shape) as group:
        print(f"starting after batch {group.batch}", flush=True)
        steps = train(group, shape, functools.partial(make_batch, shape), given.device)
        while group.batch < given.batches:
            count = min(50 - group.batch % 50, given.batches - group.batch)
            loss = np.mean(list(itertools.islice(steps, count)))
            print(f"batch {group.batch}: loss {loss:.3f}", flush=True)
        if given.snapshots:
            with perdure.open(given.snapshots) as run:
                group.snapshot(run, "dlrm")
        print(f"{group.wait()}, with checksum {checksum(group)}")


if __name__ == "__main__":
    try:
        main()
    except perdure.Error as error:
        raise SystemExit(f"dlrm: {error}") from None
