"""An embedding table whose every batch can be recovered."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, SupportsIndex

import numpy as np

from ._errors import InvalidArgument, Mismatch
from ._run import Level, Run
from ._settings import Location
from ._table_arrays import Floats, Mode, bags_of, floats_of, ids_of
from ._table_group import TableGroup
from ._table_options import Initial, whole_number

_ONLY_NAME = "table"


class _Protectable:
    """So that a group can protect a rate that changes."""

    def state_dict(self) -> dict[str, float]:
        return {key: float(value) for key, value in vars(self).items()}

    def load_state_dict(self, state: dict[str, float]) -> None:
        vars(self).update(state)


@dataclass
class SGD(_Protectable):
    """row -= lr * gradient"""

    lr: float


@dataclass
class RowwiseAdagrad(_Protectable):
    """sum += mean(gradient ** 2); row -= lr * gradient / (sqrt(sum) + eps)"""

    lr: float
    eps: float = 1e-10


Optimizer = SGD | RowwiseAdagrad


def check_optimizer(optimizer: object) -> None:
    if not isinstance(optimizer, Optimizer):
        raise InvalidArgument(f"give perdure.SGD or perdure.RowwiseAdagrad, not {optimizer!r}")


class Table:
    """Rows of float32, in a group. Ids and values are numpy arrays, tensors or lists.

    Bags are given as to PyTorch: 2-D ids with a bag in each row, or 1-D ids and the offsets at
    which bags start.
    """

    def __init__(self, group: TableGroup, index: int, name: str, rows: int, dim: int) -> None:
        """Use `open`, or `group[name]`."""
        self.group = group
        self.name = name
        self._index = index
        self._shape = (rows, dim)
        self._guard = group._guard
        self._native = group._native

    @classmethod
    def open(
        cls,
        location: Location,
        rows: int | None = None,
        dim: int | None = None,
        *,
        initial: Initial = None,
        **options: Any,
    ) -> "Table":
        """A group of one table, as by `TableGroup.open`. One that exists needs no shape."""
        if rows is None and dim is None and initial is None:
            return cls._only_one(TableGroup.open(location, **options))
        if rows is None or dim is None:
            raise InvalidArgument("a new table needs both `rows` and `dim`")
        first = None if initial is None else {_ONLY_NAME: initial}
        group = TableGroup.open(location, {_ONLY_NAME: (rows, dim)}, initial=first, **options)
        return group[_ONLY_NAME]

    @classmethod
    def restore(
        cls,
        location: Location,
        run: Run,
        name: str,
        version: SupportsIndex | None = None,
        **options: Any,
    ) -> "Table":
        """A group of one table, as by `TableGroup.restore`."""
        return cls._only_one(TableGroup.restore(location, run, name, version, **options))

    @staticmethod
    def _only_one(group: TableGroup) -> "Table":
        if len(group) != 1:
            group.close()
            raise Mismatch(f"it has the tables {', '.join(group)}; open it as a TableGroup")
        return group[next(iter(group))]

    def __enter__(self) -> "Table":
        return self

    def __exit__(self, *exception: Any) -> None:
        self.group.__exit__(*exception)

    def __repr__(self) -> str:
        return f"<perdure.Table {self.name}: {self.rows} x {self.dim}, at batch {self.batch}>"

    @property
    def rows(self) -> int:
        return self._shape[0]

    @property
    def dim(self) -> int:
        return self._shape[1]

    def prepare(
        self, batch: SupportsIndex, ids: object, offsets: object = None, weights: object = None
    ) -> None:
        """Starts fetching and logging the rows of one of the next three batches."""
        bags, _ = bags_of(ids, offsets, weights, "sum")
        with self._guard:
            self._native.prepare(self._index, whole_number(batch, "a batch"), bags)

    def lookup(self, ids: object) -> Floats:
        """A copy of the rows, with the shape of `ids` and then `dim`."""
        items = ids_of(ids)
        values = np.empty((*items.shape, self.dim), np.float32)
        with self._guard:
            self._native.lookup(self._index, items, values)
        return values

    def pool(
        self, ids: object, offsets: object = None, weights: object = None, *, mode: Mode = "sum"
    ) -> Floats:
        """The sum or mean of each bag's rows."""
        bags, count = bags_of(ids, offsets, weights, mode)
        pooled = np.empty((count, self.dim), np.float32)
        with self._guard:
            self._native.pool(self._index, bags, pooled)
        return pooled

    def assign(self, ids: object, values: object) -> None:
        """Gives distinct rows new values, in the open batch."""
        items = ids_of(ids)
        floats = floats_of(values, (*items.shape, self.dim), "the values")
        with self._guard:
            self._native.assign(self._index, items, floats)

    def descend(
        self,
        optimizer: Optimizer,
        gradients: object,
        ids: object,
        offsets: object = None,
        weights: object = None,
        *,
        mode: Mode = "sum",
    ) -> None:
        """Adds the gradients of what `pool` gives to the open batch, whose commit steps."""
        check_optimizer(optimizer)
        bags, count = bags_of(ids, offsets, weights, mode)
        floats = floats_of(gradients, (count, self.dim), "the gradients")
        eps = optimizer.eps if isinstance(optimizer, RowwiseAdagrad) else None
        with self._guard:
            self._native.descend(
                self._index, bags, floats, float(optimizer.lr), eps is not None, float(eps or 0)
            )

    @contextlib.contextmanager
    def update(
        self, batch: SupportsIndex, ids: object, *, cursor: object = None
    ) -> Iterator[Floats]:
        """Gives distinct rows to change in place, and commits them, unless an exception is raised.

        Inside its group's `update`, that commits.
        """
        with self.group.update(batch, cursor=cursor):
            items = ids_of(ids).copy()
            rows = self.lookup(items)
            yield rows
            self.assign(items, rows)

    # The rest is its group's.

    @property
    def batch(self) -> int:
        return self.group.batch

    @property
    def cursor(self) -> Any:
        return self.group.cursor

    def commit(self, batch: SupportsIndex | None = None, *, cursor: object = None) -> None:
        self.group.commit(batch, cursor=cursor)

    def abort(self) -> None:
        self.group.abort()

    def wait(self) -> Level:
        return self.group.wait()

    def snapshot(self, run: Run, name: str) -> None:
        self.group.snapshot(run, name)

    def close(self) -> None:
        self.group.close()
