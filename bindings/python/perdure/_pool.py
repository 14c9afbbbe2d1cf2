"""Arrays in the memory of other nodes, and arrays that one process publishes for others."""

import operator
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _native, _npy
from ._errors import InvalidArgument, WrongState
from ._guard import Guard

Storable = npt.ArrayLike | bytes


def _text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise InvalidArgument(f"{what} is a str, not {value!r}")
    try:
        value.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise InvalidArgument(f"{what} can't be written as UTF-8: {value!r}") from None
    return value


def _count(value: int, what: str) -> int:
    if not isinstance(value, int | np.integer) or not 0 <= value < 2**64:
        raise InvalidArgument(f"{what} is a whole number from 0, not {value!r}")
    return operator.index(value)


def _seconds(value: float, what: str) -> float:
    if not isinstance(value, int | float | np.integer | np.floating) or not value >= 0:
        raise InvalidArgument(f"{what} is a number from 0, not {value!r}")
    return float(value)


class Pool:
    """Named arrays in the pools of a URL, such as "pool://node7:7500/run".

    Without a URL, it is in PERDURE_POOL. The secret is in PERDURE_POOL_TOKEN. A key is such as
    "a/b/c". Any threads may use this object at once.
    """

    def __init__(self, url: str | None = None) -> None:
        self._process = os.getpid()
        self._open: _native.Pool | None = _native.Pool.open(
            "" if url is None else _text(url, "a URL")
        )

    @property
    def _pool(self) -> _native.Pool:
        if os.getpid() != self._process:
            raise WrongState("this pool belongs to the parent process; open another here")
        if (pool := self._open) is None:
            raise WrongState("this pool has been closed")
        return pool

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def put(self, key: str, array: Storable, *, raw: bool = False) -> None:
        """Makes or replaces an object, whole, as a .npy file.

        With `raw`, it is only the elements, in C order, as a C program would put them.
        """
        self._pool.put(_text(key, "a key"), _npy.encode(key, array, raw))

    def get(self, key: str, *, raw: npt.DTypeLike | None = None) -> npt.NDArray[Any]:
        """A new array, checked against the hash that its put took. Raises `NotFound`.

        `raw` is the dtype of an object that has no header, which comes as a flat array.
        """
        dtype = _npy.raw_dtype(raw)
        return _npy.decode(key, self._pool.get(_text(key, "a key")), dtype)

    def remove(self, key: str) -> None:
        """Succeeds if there is none."""
        self._pool.remove(_text(key, "a key"))

    def list(self, folder: str = "") -> dict[str, int]:
        """The bytes of what is directly in a folder, by name. A folder's name ends in a slash."""
        return self._pool.list(_text(folder, "a folder"))

    def close(self) -> None:
        """The objects stay in the pools, and its publishers and subscribers stay open."""
        self._open = None


class Publisher:
    """The one writer of a key. Raises `Busy` while another holds its lease on it.

    `raw` is as in `Pool.put`. Threads take turns with this object.
    """

    def __init__(self, pool: Pool, key: str, *, raw: bool = False) -> None:
        self._key = _text(key, "a key")
        self._raw = raw
        self._guard = Guard("publisher")
        self._open: _native.Publisher | None = _native.Publisher.open(pool._pool, key)

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def publish(self, array: Storable) -> int:
        """Replaces the data, whole, and returns its version.

        Versions count from 1, and go on from an earlier writer's. Once this writer's lease has
        lapsed, it raises `Denied` for good.
        """
        with self._guard:
            assert self._open is not None
            return self._open.publish(_npy.encode(self._key, array, self._raw))

    def close(self) -> None:
        """Lets another become the writer. The last version stays, as an object."""
        if not self._guard.is_in_child:
            self._guard.close()
        self._open = None


@dataclass(frozen=True, eq=False)
class Publication:
    version: int
    array: npt.NDArray[Any]
    """Read-only, since later reads may give it again. It never changes."""


class Subscriber:
    """A reader of what is published under a key, which need not exist yet.

    `raw` is as in `Pool.get`. Threads take turns with this object.
    """

    def __init__(self, pool: Pool, key: str, *, raw: npt.DTypeLike | None = None) -> None:
        self._key = _text(key, "a key")
        self._raw = _npy.raw_dtype(raw)
        self._last: Publication | None = None
        self._guard = Guard("subscriber")
        self._open: _native.Subscriber | None = _native.Subscriber.open(pool._pool, key)

    def __enter__(self) -> "Subscriber":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read(
        self, *, versions: int = 0, age: float = 0, at_least: int = 0, wait: float | None = None
    ) -> Publication:
        """One whole version, checked, and never an earlier one than before.

        The last one is given again if it is at most `versions` behind the latest, or was still the
        latest `age` seconds ago. Whatever those are, it waits for the version `at_least` or a later
        one, and raises `Timeout` after `wait` seconds, or else the URL's `timeout`. Without
        `at_least`, it raises `NotFound` if nothing has been published.
        """
        bounds = (
            _count(versions, "versions"),
            _seconds(age, "age"),
            _count(at_least, "at_least"),
            # In C, 0 stands for the URL's timeout.
            0 if wait is None else max(_seconds(wait, "wait"), 1e-6),
        )
        with self._guard:
            assert self._open is not None
            # After any exception, such as Ctrl-C raises, the native reader may be ahead of it.
            last, self._last = self._last, None
            version, flat = self._open.read(last is not None, *bounds)
            if flat is not None:
                flat.flags.writeable = False
                last = Publication(version, _npy.decode(self._key, flat, self._raw))
            assert last is not None
            self._last = last
            return last

    def close(self) -> None:
        """The arrays that it has given stay as they are."""
        if not self._guard.is_in_child:
            self._guard.close()
        self._open = self._last = None
