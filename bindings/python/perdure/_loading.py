"""Finds a version, and loads it. All of it is collective."""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

from . import _native
from ._errors import Damaged, Error, Mismatch, NotFound, StorageError, Unsupported
from ._outline import MAPPINGS, REGION, WITH_LEAF, Node, Outline, Path, describe_path, kind_of
from ._ranks import Team
from ._unpack import Plan, check_pickles, items_of, select

T = TypeVar("T")


@contextlib.contextmanager
def found(
    team: Team, name: str, version: int | None, examine: Callable[[], T], loads: bool = True
) -> Iterator[T]:
    """What `examine` made of the best version in which it met no damage."""
    results: list[T] = []
    raised: list[BaseException] = []

    def objection() -> BaseException | None:
        results.clear()
        try:
            results.append(examine())
        except BaseException as error:
            if not isinstance(error, Damaged | Mismatch | NotFound | StorageError | Unsupported):
                raised.append(error)
                return Mismatch(str(error))  # An older version must not take its place.
            return error
        return None

    is_loaded = False
    try:
        try:
            is_found = team.session.search(name, version, objection)
        except Error:
            if raised:
                raise raised[0] from raised[0].__cause__
            raise
        if not is_found:
            what = "no version" if version is None else f"no version {version}"
            raise NotFound(f"there is {what} of {name}")
        yield results[0]
        is_loaded = loads
    finally:
        team.session.end_search(loaded=is_loaded)


def _first_difference(one: Node, other: Node, own: set[str], path: Path = ()) -> Path | None:
    if kind_of(one) in WITH_LEAF and one[1] in own:
        return path
    items, other_items = items_of(one), items_of(other)
    if not items or kind_of(one) != kind_of(other) or items.keys() != other_items.keys():
        return None if repr(one) == repr(other) else path
    places = (_first_difference(items[key], other_items[key], own, (*path, key)) for key in items)
    return next((place for place in places if place is not None), None)


class Load:
    """One version, read and checked as far as that leaves the application's objects alone."""

    def __init__(
        self,
        team: Team,
        into: Any,
        keys: list[Hashable] | None,
        rank: int | None,
        allow_pickle: bool,
    ) -> None:
        self._team = team
        self._reader = reader = team.session.reader
        is_spread = rank is None and reader.ranks != team.size
        self._shard = (0 if is_spread else team.rank) if rank is None else rank
        others = range(team.rank, reader.ranks, team.size) if is_spread else ()
        with team.together():
            if not 0 <= self._shard < reader.ranks:
                raise Mismatch(f"it was saved by {reader.ranks} ranks, so it has no rank {rank}")
        # Rank 0 always opens its own shard, which the session looks at.
        shards = {self._shard, *others, *[0] * (team.rank == 0)}
        stored = reader.read_from_each(REGION, sorted(shards))
        self._is_foreign = team.session.bitwise_and([int(self._shard in stored)]) == [0]
        regions = reader.inspect() if self._is_foreign else {}

        with team.together():
            is_own = reader.ranks == team.size and self._shard == team.rank
            if self._is_foreign and rank is not None and not is_own:
                raise Mismatch(
                    "it wasn't saved by Python, so rank= can't choose among its ranks; leave that "
                    f"out, or load it on {reader.ranks} ranks"
                )
            outline = (
                Outline.of_regions(regions)
                if self._is_foreign
                else Outline.decode(stored[self._shard])
            )
            if outline.parts is not None:
                raise Mismatch("it was saved through perdure.dcp, so load it through that too")
            tree = select(outline.tree, keys)
            self._own = set(outline.own)
            if not self._is_foreign:
                for other in others:
                    theirs = Outline.decode(stored.get(other, b""))
                    self._check_alike(tree, select(theirs.tree, keys))
            if not allow_pickle:
                check_pickles(tree)
            self._plan = Plan(outline, tree, into)
            buffers = self._plan.buffers()
            if self._is_foreign and is_own:
                for flat in self._plan.flats.values():
                    flat.fill(0)  # Nothing is read into ghost cells.
        self._read(buffers)
        if not self._is_foreign:
            reader.transfer(self._requests(self._plan.direct), fills=False)

    def finish(self) -> Any:
        with self._team.together():
            self._plan.rehearse()
        self._read(self._plan.direct)
        return self._plan.finish()

    def _check_alike(self, tree: Node, other: Node) -> None:
        if (place := _first_difference(tree, other, self._own)) is None:
            return
        has_keys = kind_of(tree) in MAPPINGS and place
        raise Mismatch(
            f"{describe_path(place)} differed between the {self._reader.ranks} ranks that saved "
            f"it, and this job has {self._team.size}; say whose to take with rank="
            + (", or leave it out with keys=" if has_keys else "")
        )

    def _requests(
        self, regions: dict[str, _native.Region]
    ) -> list[tuple[int, _native.Region, bool]]:
        return [
            (self._shard, region, False) if name in self._own else (0, region, True)
            for name, region in regions.items()
        ]

    def _read(self, regions: dict[str, _native.Region]) -> None:
        if not self._is_foreign:
            self._reader.transfer(self._requests(regions), fills=True)
            return
        with self._team.together():
            for region in regions.values():
                self._reader.read_inspected(region)
