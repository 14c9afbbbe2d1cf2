"""Numpy arrays of which only a cache is local."""

import contextlib
import math
import operator
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Literal, get_args

import numpy as np
import numpy.typing as npt

from . import _native
from ._errors import InvalidArgument, WrongType

# In the order of their numbers in far.h.
Advice = Literal["normal", "random", "sequential", "prefetch", "page_out", "discard"]


def _size(what: str, value: int) -> int:
    if not 0 <= operator.index(value) <= sys.maxsize:
        raise InvalidArgument(f"a far array cannot have {value} as its {what}")
    return operator.index(value)


class FarArray:
    """Zeros that lie in memory pools, and are paged in as `array` is used.

        grid = perdure.FarArray("grid", (rows, cols), np.float64, local_share=0.25)
        grid.array[5] += 1

    `array` is an ordinary numpy array. The memory goes with the last view of it. A `part` is a
    contiguous view, such as `grid.array[10:20]`, and by default all of it.
    """

    def __init__(
        self,
        name: str,
        shape: int | Sequence[int],
        dtype: npt.DTypeLike = np.float64,
        *,
        url: str | None = None,
        local_share: float = 0.25,
        local_bytes: int = 0,
        page_size: int = 0,
        prefetch_bytes: int = 4 << 20,
    ) -> None:
        element = np.dtype(dtype)
        if element.hasobject or element.itemsize == 0:
            raise WrongType(f"a far array of dtype {element}")
        extents = [_size("extent", n) for n in (shape if isinstance(shape, Sequence) else [shape])]
        self._region = _native.FarRegion.open(
            name,
            _size("size", math.prod(extents) * element.itemsize),
            url or "",
            local_share,
            _size("local_bytes", local_bytes),
            _size("page_size", page_size),
            _size("prefetch_bytes", prefetch_bytes),
        )
        self._array: npt.NDArray[Any] = np.ndarray(extents, element, self._region.bytes())

    @property
    def array(self) -> npt.NDArray[Any]:
        return self._array

    @array.setter
    def array(self, changed: npt.NDArray[Any]) -> None:
        # `far.array += 1` ends by assigning the array to itself.
        if changed is not self._array:
            raise AttributeError("a far array cannot be replaced; assign to `array[...]`")

    def pin(self, part: npt.NDArray[Any] | None = None) -> None:
        """Fetches it and keeps it mapped, as system calls need, until it is unpinned as often."""
        self._region.pin(*self._span(part))

    def unpin(self, part: npt.NDArray[Any] | None = None) -> None:
        self._region.unpin(*self._span(part))

    @contextlib.contextmanager
    def pinned(self, part: npt.NDArray[Any] | None = None) -> Iterator[npt.NDArray[Any]]:
        self.pin(part)
        try:
            yield self._array if part is None else part
        finally:
            self.unpin(part)

    def advise(self, advice: Advice, part: npt.NDArray[Any] | None = None) -> None:
        known = get_args(Advice)
        if advice not in known:
            raise InvalidArgument(f"the advice {advice!r} is none of {', '.join(known)}")
        self._region.advise(*self._span(part), known.index(advice))

    def check(self) -> None:
        """Raises the cause, once a page could not be fetched or written back."""
        self._region.check()

    def statistics(self) -> dict[str, float]:
        return self._region.statistics()

    def _span(self, part: npt.NDArray[Any] | None) -> tuple[int, int]:
        if part is None:
            return 0, self._array.nbytes
        if isinstance(part, np.ndarray) and part.flags.forc:
            offset = part.ctypes.data - self._array.ctypes.data
            if part.size == 0:
                return 0, 0
            if 0 <= offset <= self._array.nbytes - part.nbytes:
                return offset, part.nbytes
        raise InvalidArgument("a part must be a contiguous view of the far array, such as a[10:20]")
