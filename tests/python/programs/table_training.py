"""Trains two tables and some dense weights without end, and prints each batch that it commits."""

import itertools
import sys

import numpy as np
import perdure

TABLES = {"user": (5000, 24), "item": (300, 8)}


def ids_at(position):
    return np.random.default_rng(position).zipf(1.2, (64, 4))


def train(group):
    dense = {"bias": np.zeros(24, np.float32)}
    group.protect("dense", dense)
    user, item = group["user"], group["item"]
    for position in itertools.count((group.cursor or {"next": 0})["next"]):
        user.prepare(group.batch + 2, ids_at(position + 1) % user.rows)
        with group.update(group.batch + 1, cursor={"next": position + 1}):
            ids = ids_at(position) % user.rows
            errors = user.pool(ids) + dense["bias"] - 1
            user.descend(perdure.RowwiseAdagrad(0.1), errors, ids)
            with item.update(group.batch + 1, np.unique(ids % item.rows)) as rows:
                rows += errors[0, :8]
            dense["bias"] -= errors.mean(0) / 10
        yield group.batch


if __name__ == "__main__":
    with perdure.TableGroup.open(sys.argv[1], TABLES, log_bytes="256KiB", max_lag=3) as opened:
        for batch in train(opened):
            print(batch, flush=True)
