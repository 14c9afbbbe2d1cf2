"""Times what it costs to protect each batch of a DLRM, and counts what near-data pooling moves.

    pip install . torch
    python bench/tables.py [--dir FOLDER] [--mib 4096] [--rounds N] [training] [replay] [link]

`training` needs 4.5 times the size in memory, and 7 on disk. docs/performance.md has the method.
"""

import argparse
import collections
import contextlib
import dataclasses
import functools
import itertools
import mmap
import multiprocessing
import os
import re
import secrets
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import perdure
import torch

sys.path.append(str(Path(__file__).parents[1] / "examples"))

import dlrm

MIB = 1 << 20
SAVE_EVERY = 100
TURN = 100  # Batches that one way runs before the next has its turn.
REST_S = 0.3
MAX_LAG = 8

batch_at = functools.cache(dlrm.make_batch)


def shape_for(mib: int) -> dlrm.Shape:
    return dlrm.Shape(8, mib * MIB // (8 * 64 * 4), 64, 2048, bag=4, hidden=(512, 512, 256))


def rest(group: perdure.TableGroup) -> float:
    """Waits for the batches and for compaction, and gives the time of the last write."""
    group.wait()
    written, last = group.statistics()["bytes_written"], time.perf_counter()
    while time.perf_counter() < last + REST_S:
        time.sleep(0.005)
        if written != (written := group.statistics()["bytes_written"]):
            last = time.perf_counter()
    return last


def age(group: perdure.TableGroup, shape: dlrm.Shape, batches: int) -> None:
    """Changes rows as training would, but without the model, and so more quickly."""
    gradients = np.full((shape.samples, shape.dim), 1e-3, np.float32)
    for _ in range(batches):
        for name, ids in zip(group, dlrm.make_batch(shape, 10**6 + group.batch).ids, strict=True):
            group[name].descend(perdure.SGD(0.01), gradients, ids)
        group.commit()


class Way:
    """Trains a model of its own on a group."""

    def __init__(
        self, group: perdure.TableGroup, shape: dlrm.Shape, has_dense: bool = True
    ) -> None:
        self.group = group
        self.seconds: list[float] = []
        self.steps = dlrm.train(group, shape, functools.partial(batch_at, shape), "cpu", has_dense)
        self.run(10)
        self.seconds.clear()
        self._before = group.statistics()

    def run(self, batches: int) -> None:
        start = time.perf_counter()
        for _ in itertools.islice(self.steps, batches):
            pass
        self.seconds.append((rest(self.group) - start) / batches)

    def counts(self) -> dict[str, float]:
        return {key: value - self._before[key] for key, value in self.group.statistics().items()}

    def report(self, title: str, plain: list[float], batches: int) -> float:
        counts = self.counts()
        overhead = statistics.fmean(self.seconds) / statistics.fmean(plain) - 1
        print(
            f"  {title:28} {statistics.fmean(self.seconds) * 1e3:6.1f} ms {overhead:+7.1%};"
            f" {counts['bytes_written'] / MIB / batches:4.1f} MiB written and"
            f" {counts['cache_misses'] / batches:.0f} misses a batch;"
            f" {counts['compactions']:.0f} compactions;"
            f" {self.group.statistics()['stored_bytes'] / MIB:.0f} MiB stored; turns:",
            *(f"{seconds * 1e3:.1f}" for seconds in self.seconds),
            flush=True,
        )
        return overhead


def time_beside_bare_writes(steps: Iterator[float], file: Path, size: int) -> float:
    """The limit: a turn in which a thread only writes and syncs `size` bytes for each batch."""
    block = mmap.mmap(-1, size - size % mmap.PAGESIZE)
    block.write(os.urandom(len(block)))
    descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_DIRECT | os.O_DSYNC)
    pending: collections.deque[Future[int]] = collections.deque()
    start = time.perf_counter()
    with ThreadPoolExecutor(1) as writer:
        for _ in itertools.islice(steps, TURN):
            if len(pending) == MAX_LAG:
                pending.popleft().result()
            pending.append(writer.submit(os.write, descriptor, block))
    seconds = (time.perf_counter() - start) / TURN
    os.close(descriptor)
    file.unlink()
    os.sync()
    return seconds


class TorchWay:
    """nn.EmbeddingBag with sparse gradients and SGD, and torch.save, which doesn't sync."""

    def __init__(self, shape: dlrm.Shape, file: Path) -> None:
        bags = [
            torch.nn.EmbeddingBag.from_pretrained(
                torch.full((shape.rows, shape.dim), 0.01), freeze=False, mode="sum", sparse=True
            )
            for _ in range(shape.tables)
        ]
        self._shape, self._file, self._model = shape, file, dlrm.Dlrm(shape, bags)
        self._optimizer = torch.optim.SGD(self._model.parameters(), lr=0.01)
        self.steps: list[float] = []
        self.saves: list[float] = []

    def run(self) -> None:
        start = time.perf_counter()
        for position in range(SAVE_EVERY):
            self._optimizer.zero_grad()
            self._model.loss(batch_at(self._shape, position)).backward()
            self._optimizer.step()
        self.steps.append((time.perf_counter() - start) / SAVE_EVERY)
        start = time.perf_counter()
        torch.save(self._model.state_dict(), self._file)
        self.saves.append(time.perf_counter() - start)
        self._file.unlink()
        os.sync()


def evict(folder: Path) -> None:
    for file in folder.iterdir():
        with contextlib.suppress(FileNotFoundError), file.open("rb") as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run_training(folder: Path, mib: int, rounds: int) -> None:
    shape = shape_for(mib)
    for position in range(2 * rounds * TURN + 120):
        batch_at(shape, position)
    distinct = sum(len(ids.unique()) for ids in batch_at(shape, 0).ids)
    print(f"A DLRM with {mib} MiB of tables, of which a batch changes {distinct} rows")
    with contextlib.ExitStack() as groups:
        plain = Way(groups.enter_context(dlrm.open_tables("memory:", shape)), shape, False)
        ways = {"Unprotected": plain}
        for title, name, lag in (("Logged", "usual", None), ("Logged synchronously", "sync", 0)):
            group = groups.enter_context(dlrm.open_tables(str(folder / name), shape, max_lag=lag))
            # Until it takes all the space that it may, and compaction has rows to move.
            age(group, shape, 2 * mib * MIB // (distinct * 276))
            ways[title] = Way(group, shape)
        theirs = TorchWay(shape, folder / "model.pt")
        bare = []
        for done in range(1, rounds + 1):
            for way in ways.values():
                way.run(TURN)
            size = int(ways["Logged"].counts()["bytes_written"]) // (done * TURN)
            bare.append(time_beside_bare_writes(plain.steps, folder / "bare", size))
            theirs.run()
        costs = {
            title: way.report(title, plain.seconds, rounds * TURN) for title, way in ways.items()
        }
    print(
        f"  {'Beside bare writes':28} {statistics.fmean(bare) * 1e3:6.1f} ms"
        f" {statistics.fmean(bare) / statistics.fmean(plain.seconds) - 1:+7.1%}; turns:",
        *(f"{seconds * 1e3:.1f}" for seconds in bare),
    )
    step, save = statistics.fmean(theirs.steps), statistics.median(theirs.saves)
    cost = save / SAVE_EVERY
    ours = costs["Logged"] * statistics.fmean(plain.seconds)
    print(
        f"  nn.EmbeddingBag takes {step * 1e3:.1f} ms, and torch.save {save:.2f} s:"
        f" {cost / step:+.1%}, or {cost * 1e3:.1f} ms a batch against {ours * 1e3:.1f}"
        f" ({cost / ours:.1f}x)"
    )
    del theirs, ways, plain, group, way
    shutil.rmtree(folder / "sync")
    print("The same with a quarter of the rows cached")
    with (
        dlrm.open_tables("memory:", shape) as whole,
        dlrm.open_tables(str(folder / "usual"), shape, cache_bytes=mib * MIB // 4) as part,
    ):
        for name, state in part.dense().items():
            part.protect(name, state)
        age(part, shape, mib // 32)  # Which brings the common rows into the cache.
        for title, evicts in (("The rest in the page cache", False), ("The rest on disk", True)):
            for file in () if evicts else (folder / "usual").iterdir():
                with contextlib.suppress(FileNotFoundError):
                    file.read_bytes()
            plain, small = Way(whole, shape, False), Way(part, shape)
            for _ in range(4):
                if evicts:
                    evict(folder / "usual")
                plain.run(10)
                small.run(10)
            small.report(title, plain.seconds, 40)
    shutil.rmtree(folder / "usual")


def open_for_replay(folder: Path, shape: dlrm.Shape) -> perdure.TableGroup:
    return dlrm.open_tables(str(folder), shape, log_bytes=256 * MIB, cache_bytes=64 * MIB)


def train_and_die(folder: Path, shape: dlrm.Shape, batches: int) -> None:
    group = open_for_replay(folder, shape)
    age(group, shape, batches)
    os.kill(os.getpid(), signal.SIGKILL)


def run_replay(folder: Path, mib: int, _rounds: int) -> None:
    print("The longest replay after four kills, with a log of 256 MiB and nothing cached")
    for size in (mib // 4, mib, 2 * mib):
        shape, place = shape_for(size), folder / "replay"
        replays = []
        for batches in (22, 9, 15, 29):
            context = multiprocessing.get_context("spawn")
            job = context.Process(target=train_and_die, args=(place, shape, batches))
            job.start()
            job.join()
            evict(place)
            start = time.perf_counter()
            with open_for_replay(place, shape) as group:
                opening, counts = time.perf_counter() - start, group.statistics()
                replays.append((counts["replayed_bytes"], counts["replay_seconds"], opening))
        replayed, seconds, opening = max(replays)
        print(
            f"  {size:6} MiB of tables: {replayed / MIB:.0f} MiB in {seconds * 1e3:.0f} ms,"
            f" of an open of {opening * 1e3:.0f} ms",
            flush=True,
        )
        shutil.rmtree(place)


@contextlib.contextmanager
def own_pool(mib: int) -> Iterator[str]:
    """Gives its address."""
    os.environ["PERDURE_POOL_TOKEN"] = secrets.token_hex(16)
    program = [sys.executable, "-m", "perdure", "pool"]
    command = [*program, "serve", "--listen", "127.0.0.1:0", "--size", f"{mib}MiB"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            found = re.search(r"127\.0\.0\.1:\d+", server.stdout.readline())
            if found is None:
                sys.exit(f"{' '.join(command)} didn't start")
            yield found[0]
        finally:
            server.kill()


def run_link(_folder: Path, mib: int, _rounds: int) -> None:
    shape = dataclasses.replace(shape_for(mib), tables=1, bag=20)
    print(
        f"{shape.samples} bags of {shape.bag} ids, from {shape.rows} rows of {shape.dim} in a pool"
    )
    with (
        own_pool(mib // 7 + 64) as address,
        perdure.Table.open(f"pool://{address}/bench", shape.rows, shape.dim) as table,
    ):

        def moved() -> float:
            counts = table.group.statistics()
            return counts["bytes_sent"] + counts["bytes_received"]

        for skew in (shape.skew, 1.2, 0.8):
            ids = dlrm.make_batch(dataclasses.replace(shape, skew=skew), 0).ids[0]
            distinct = ids.unique()
            marks = [moved()]
            table.prepare(table.batch + 1, ids)
            sums = table.pool(ids)
            marks.append(moved())
            table.descend(perdure.RowwiseAdagrad(0.1), sums + 1, ids)
            table.commit()
            marks.append(moved())
            rows = table.lookup(distinct)
            marks.append(moved())
            table.assign(distinct, rows)
            table.commit()
            marks.append(moved())
            pooled, stepped, fetched, put = np.diff(marks) / 1024
            print(
                f"  skew {skew}, {len(distinct) / ids.numel():.0%} distinct:"
                f" pooling {pooled:.0f} KiB, fetching {fetched:.0f}: {fetched / pooled:.1f}x;"
                f" with the update {(fetched + put) / (pooled + stepped):.1f}x"
            )


def main() -> None:
    stages = {"training": run_training, "replay": run_replay, "link": run_link}
    parser = argparse.ArgumentParser(description=__doc__.split("\n", maxsplit=1)[0])
    parser.add_argument("stages", nargs="*", help=f"{', '.join(stages)} (default: all)")
    parser.add_argument("--dir", default=".")
    parser.add_argument("--mib", type=int, default=4096, help="the size of the tables")
    parser.add_argument("--rounds", type=int, default=6)
    given = parser.parse_args()
    if unknown := set(given.stages) - set(stages):
        parser.error(f"there is no stage {unknown.pop()}")
    with tempfile.TemporaryDirectory(prefix="perdure-bench-", dir=given.dir) as folder:
        for stage in given.stages or stages:
            stages[stage](Path(folder), given.mib, given.rounds)


if __name__ == "__main__":
    main()
