"""numpy arrays in a chosen class of this machine's memory."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
import numpy.typing as npt

from . import _native
from ._errors import InvalidArgument

Shape = SupportsIndex | Sequence[SupportsIndex]


@dataclass(frozen=True)
class MemoryClass:
    """A figure that the firmware doesn't give is None."""

    name: str
    nodes: tuple[int, ...]
    bytes: int
    latency_ns: int | None
    bytes_per_second: int | None
    distance: int | None


def memory_classes() -> list[MemoryClass]:
    """As seen from the processors that this thread may run on: "local", then the nearest."""
    return [
        MemoryClass(name, tuple(nodes), size, latency or None, bandwidth or None, distance or None)
        for name, nodes, size, latency, bandwidth, distance in _native.memory_classes()
    ]


class Residence(NamedTuple):
    resident_bytes: int
    placed_bytes: int
    """Those of them that are in the heap's class."""


class Heap:
    """Arrays that are placed, and moved, together. It lasts as long as any of them.

    `memory_class` is a name, or a list such as "hbm,local" of which the first that is there counts.
    Once that class is full, memory comes from another, unless `strict`.
    """

    def __init__(self, memory_class: str, *, strict: bool = False) -> None:
        self._heap = _native.Heap(memory_class, bool(strict))

    @property
    def memory_class(self) -> str:
        return self._heap.memory_class()

    def empty(self, shape: Shape, dtype: npt.DTypeLike = float) -> npt.NDArray[Any]:
        return self._allocate(shape, np.dtype(dtype), zeroed=False)

    def zeros(self, shape: Shape, dtype: npt.DTypeLike = float) -> npt.NDArray[Any]:
        return self._allocate(shape, np.dtype(dtype), zeroed=True)

    def array(self, values: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> npt.NDArray[Any]:
        """A copy in this heap."""
        source = np.asarray(values, dtype)
        copy = self.empty(source.shape, source.dtype)
        copy[...] = source
        return copy

    def migrate(self, memory_class: str) -> None:
        """Moves its arrays in place. After `Busy`, some of their pages are left behind."""
        self._heap.migrate(memory_class)

    def residence(self) -> Residence:
        """Asks the kernel where its pages are."""
        return Residence(*self._heap.residence())

    def __repr__(self) -> str:
        return f"perdure.Heap({self.memory_class!r})"

    def _allocate(self, shape: Shape, dtype: np.dtype[Any], zeroed: bool) -> npt.NDArray[Any]:
        sizes = [operator.index(size) for size in np.ravel(np.array(shape, object))]
        if dtype.hasobject or dtype.itemsize == 0:
            raise InvalidArgument(f"a heap holds plain data of a fixed size, and not {dtype}")
        size = math.prod(sizes) * dtype.itemsize
        if min(sizes, default=0) < 0 or size >= 2**63:
            raise InvalidArgument(f"no array has the shape {tuple(sizes)}")
        return np.ndarray(sizes, dtype, self._heap.allocate(size, zeroed).data)
