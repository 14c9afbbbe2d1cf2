"""The arguments with which tables are opened."""

import dataclasses
import difflib
import operator
import os
from collections.abc import Callable, Mapping
from typing import Any, SupportsIndex

import numpy as np

from ._errors import InvalidArgument
from ._settings import Location
from ._table_arrays import Floats, floats_of

Initial = Any
"""An array of a table's shape, or a function of a first row and a count that gives those rows."""


def whole_number(value: Any, what: str, least: int = 0, most: int = 2**63 - 1) -> int:
    if not isinstance(value, SupportsIndex) or isinstance(value, bool):
        raise InvalidArgument(f"{what} must be a whole number, not {value!r}")
    if not least <= (number := operator.index(value)) <= most:
        raise InvalidArgument(f"{what} must be from {least} to {most}, not {number}")
    return number


@dataclasses.dataclass(frozen=True)
class Options:
    """As perdure_table_options in table.h."""

    dense_lag: int = 0
    correct_sums: bool = False
    cache_bytes: int | str = 0
    log_bytes: int | str = 0
    max_lag: int = 8
    repair: bool = False
    timeout: float = 600


def options_of(given: Mapping[str, Any]) -> Options:
    """A value of None is left at its default."""
    known = [field.name for field in dataclasses.fields(Options)]
    checked = {}
    for key, value in given.items():
        if key not in known:
            nearest = difflib.get_close_matches(key, known, 1, 0)[0]
            raise InvalidArgument(f"tables have no option {key}; the nearest is {nearest}")
        if value is None:
            continue
        if key in ("dense_lag", "max_lag"):
            value = whole_number(value, key, most=2**32 - 1)
        elif key in ("correct_sums", "repair") and not isinstance(value, bool):
            raise InvalidArgument(f"{key} must be True or False, not {value!r}")
        elif key == "timeout" and not isinstance(value, int | float):
            raise InvalidArgument(f"timeout must be a number of seconds, not {value!r}")
        checked[key] = value
    return Options(**checked)


def place_of(location: Location) -> str:
    if not isinstance(location, str | os.PathLike):
        raise InvalidArgument(f"give a folder or a URL for the tables, not {location!r}")
    text = os.fspath(location)
    if "\0" in text:
        raise InvalidArgument("a location may not hold a null character")
    kind = "pmem:" if text.lower().startswith("pmem:") else ""
    return kind + os.path.expanduser(text[len(kind) :])


def shapes_of(tables: Mapping[str, tuple[int, int]]) -> list[tuple[str, int, int]]:
    if not isinstance(tables, Mapping):
        raise InvalidArgument('give the tables as in {"user": (rows, dim)}')
    shapes = []
    for name, shape in tables.items():
        if not isinstance(name, str) or not isinstance(shape, tuple | list) or len(shape) != 2:
            raise InvalidArgument(
                f'give a table as in "user": (rows, dim), not {name!r}: {shape!r}'
            )
        rows = whole_number(shape[0], f"the rows of {name}", 1)
        shapes.append((name, rows, whole_number(shape[1], f"the dim of {name}", 1)))
    return shapes


def source_of(
    initial: Mapping[str, Initial], shapes: list[tuple[str, int, int]], raised: list[BaseException]
) -> Callable[[str, int, int], Floats | BaseException]:
    """What the native side calls for new tables' rows. It returns an exception, and notes it."""
    sizes = {name: (rows, dim) for name, rows, dim in shapes}
    if not isinstance(initial, Mapping):
        raise InvalidArgument("give `initial` as a dict, by the tables' names")
    for name, values in initial.items():
        if name not in sizes:
            raise InvalidArgument(f"`initial` has {name!r}, which isn't among the tables")
        if not callable(values) and (shape := tuple(np.shape(values))) != sizes[name]:
            raise InvalidArgument(f"{name} is {sizes[name]}, but its initial values are {shape}")

    def rows_of(name: str, first: int, count: int) -> Floats | BaseException:
        try:
            values = initial.get(name)
            if values is None:
                return np.zeros((count, sizes[name][1]), np.float32)
            some = values(first, count) if callable(values) else values[first : first + count]
            return floats_of(some, (count, sizes[name][1]), f"the initial rows of {name}")
        except BaseException as error:
            raised.append(error)
            return error

    return rows_of
