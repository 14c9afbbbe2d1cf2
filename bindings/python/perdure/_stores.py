"""Listing stores, and comparing runs."""

import json
import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from . import _native, _programs
from ._errors import Error
from ._settings import Location, Setting, sources_of

Verdict = Literal["same", "different", "undecided"]


@dataclass(frozen=True)
class Version:
    name: str
    owner: int | None
    version: int
    ranks: int
    bytes: int
    stored_bytes: int
    """What it added to the store."""
    levels: tuple[str, ...]
    pinned: bool
    passed_over: bool
    """It was rejected, or loading it keeps crashing."""


def ls(
    location: Location | None = None, name: str | None = None, **settings: Setting
) -> list[Version]:
    """A store's complete versions, or those of one series, oldest first. It writes nothing."""
    return [Version(**row) for row in _native.versions(sources_of(location, settings), name or "")]


@dataclass(frozen=True)
class RegionDiff:
    """Figures that weren't measured are None."""

    name: str
    verdict: Verdict
    differing: int | None
    max_abs: float | None
    max_rel: float | None
    reason: str | None


@dataclass(frozen=True)
class Diff:
    verdict: Verdict
    first_version: int | None
    bytes_read: int
    regions: list[RegionDiff]
    report: dict[str, Any] = field(repr=False)
    """All that `perdure diff --json` prints."""

    def __bool__(self) -> bool:
        raise TypeError("a Diff is neither true nor false; look at its verdict")


def _region_diff(row: dict[str, Any]) -> RegionDiff:
    most, relative = (
        None if row[key] is None else float(row[key]) for key in ("max_abs", "max_rel")
    )
    return RegionDiff(
        row["name"], row["verdict"], row["differing"], most, relative, row.get("reason")
    )


def diff(
    a: Location,
    b: Location,
    name: str | None = None,
    *,
    atol: float = 0.0,
    rtol: float = 0.0,
    regions: Iterable[str] = (),
    ids: Iterable[str] = (),
    in_a: str | None = None,
    in_b: str | None = None,
    dtype: str | None = None,
    quick: bool = False,
    html: Location | None = None,
) -> Diff:
    """Finds where two runs part. The arguments are those of `perdure diff`, which it runs."""
    options = {"atol": repr(float(atol)), "rtol": repr(float(rtol)), "in-a": in_a, "in-b": in_b}
    options |= {"dtype": dtype, "html": None if html is None else os.fspath(html)}
    words = [f"--{key}={value}" for key, value in options.items() if value is not None]
    for key, values in (("region", regions), ("id", ids)):
        words += [f"--{key}={value}" for value in ([values] if isinstance(values, str) else values)]
    words += [
        "--json",
        *["--quick"] * quick,
        "--",
        os.fspath(a),
        os.fspath(b),
        *filter(None, [name]),
    ]
    done = subprocess.run([_programs.FOLDER / "perdure", "diff", *words], capture_output=True)
    complaints = done.stderr.decode(errors="backslashreplace")
    if done.returncode not in (0, 1, 3):
        raise Error(
            complaints.replace("perdure: error: ", "").strip() or f"status {done.returncode}"
        )
    os.write(2, done.stderr)
    report = json.loads(done.stdout)
    rows = [_region_diff(row) for row in report["regions"]]
    return Diff(report["verdict"], report["first_version"], report["bytes_read"], rows, report)
