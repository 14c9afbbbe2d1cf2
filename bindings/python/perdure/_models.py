"""The model cache."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, SupportsFloat

from . import _native
from ._errors import InvalidArgument, Mismatch, WrongState
from ._guard import Guard
from ._outline import REGION, Outline
from ._pack import Packer, region_of
from ._settings import Location, Setting, sources_of
from ._unpack import Plan, check_keys, check_pickles, select


@dataclass(frozen=True)
class Model:
    name: str
    version: int
    """Its number in the cache's series, by which the store knows it once it is durable."""
    parent: str | None
    metrics: dict[str, float]
    bytes: int
    state: Literal["cached", "staged", "durable", "evicted", "discarded"]
    """Once flushed it is "durable", or "staged" if the store is in RAM, as a pool is."""
    kept: bool
    best: bool
    """Whether it is among the `keep_best` best so far."""
    copies: int
    """How many nodes hold it."""


def _ranking(lowest: str | None, highest: str | None) -> tuple[str | None, bool]:
    if lowest is not None and highest is not None:
        raise InvalidArgument("give either lowest or highest")
    return (lowest, False) if highest is None else (highest, True)


def _text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise InvalidArgument(f"{what} is a str, not {value!r}")
    return value.encode(errors="backslashreplace").decode()


def _numbers(metrics: Mapping[str, SupportsFloat] | None) -> dict[str, float]:
    numbers = {}
    for name, value in (metrics or {}).items():
        try:
            numbers[_text(name, "a metric's name")] = float(
                getattr(value, "item", lambda v=value: v)()
            )
        except (TypeError, ValueError, RuntimeError) as error:
            raise InvalidArgument(f"metric {name!r} is no number: {error}") from None
    return numbers


class ModelCache:
    """The models of a search, in its nodes' memory. Only kept and best ones reach the store.

    Any number of processes, on any nodes, may open one cache. Threads take turns with this object.
    """

    def __init__(self, cache: _native.Cache) -> None:
        self._open: _native.Cache | None = cache
        self._guard = Guard("model cache")

    @classmethod
    def open(
        cls,
        location: Location | None = None,
        name: str = "models",
        *,
        lowest: str | None = None,
        highest: str | None = None,
        keep_best: int | None = None,
        capacity: int | str | None = None,
        eviction: Literal["score", "recency"] | None = None,
        **settings: Setting,
    ) -> "ModelCache":
        """Opens the cache `name` in a store, as `perdure.open` does, and joins this node to it.

        `lowest` or `highest` names the metric that ranks the models, of which the `keep_best` best
        are flushed as the search goes on. The cache remembers these. `capacity` is for each node.
        """
        metric, is_highest = _ranking(lowest, highest)
        own: dict[str, Setting] = {
            "model_rank": metric and f"{'highest' if is_highest else 'lowest'} {metric}",
            "model_keep": keep_best,
            "model_capacity": capacity,
            "model_eviction": eviction,
        }
        given = settings | {key: value for key, value in own.items() if value is not None}
        _native.check_name(_text(name, "a cache's name"))
        return cls(_native.Cache.open(sources_of(location, given), name))

    @property
    def _cache(self) -> _native.Cache:
        if self._open is None:
            raise WrongState("this model cache has been closed")
        return self._open

    def __enter__(self) -> "ModelCache":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(wait=kind is None)

    def __contains__(self, name: str) -> bool:
        return any(model.name == name for model in self.list())

    def put(
        self,
        name: str,
        state: object,
        metrics: Mapping[str, SupportsFloat] | None = None,
        *,
        parent: str | None = None,
        keep: bool = False,
        allow_pickle: bool = False,
    ) -> None:
        """Stores the values that `state` has now, which may be anything that `Run.save` takes."""
        with self._guard:
            packer = Packer(allow_pickle)
            outline = Outline(packer.pack(state), packer.leaves)
            regions = [region_of(outline), *packer.regions.values()]
            origin = "" if parent is None else _text(parent, "a parent's name")
            self._cache.put(
                _text(name, "a model's name"), regions, _numbers(metrics), origin, bool(keep)
            )

    def get(
        self,
        name: str,
        *,
        into: object = None,
        keys: Iterable[Hashable] | None = None,
        allow_pickle: bool = False,
    ) -> Any:
        """A model's state, from whichever node has it. The arguments are those of `Run.load`."""
        with self._guard:
            regions = self._cache.get(_text(name, "a model's name"))
        flats = {region: flat for region, (_, flat) in regions.items()}
        if REGION in flats:
            outline = Outline.decode(flats[REGION].tobytes())
        else:
            outline = Outline.of_regions({region: leaf for region, (leaf, _) in regions.items()})
        try:
            tree = select(outline.tree, check_keys(keys))
            if not allow_pickle:
                check_pickles(tree)
            plan = Plan(outline, tree, into, flats)
            plan.rehearse()
        except Mismatch as error:
            raise Mismatch(f'cannot get model "{name}": {error}') from None
        return plan.finish()

    def set_metrics(self, name: str, metrics: Mapping[str, SupportsFloat]) -> None:
        """Adds to a model's metrics, or changes them."""
        with self._guard:
            self._cache.set_metrics(_text(name, "a model's name"), _numbers(metrics))

    def keep(self, name: str) -> None:
        """Has a model flushed in the background, to stay. Raises NotFound if it was evicted."""
        with self._guard:
            self._cache.keep(_text(name, "a model's name"))

    def discard(self, name: str) -> None:
        """Deletes a model from all nodes and from the store, even one that was kept."""
        with self._guard:
            self._cache.discard(_text(name, "a model's name"))

    def list(
        self,
        *,
        lowest: str | None = None,
        highest: str | None = None,
        parent: str | None = None,
        all: bool = False,
    ) -> list[Model]:
        """Best first, by that metric or else the cache's own. `all` adds those that are gone."""
        with self._guard:
            rows = self._cache.models(*_ranking(lowest, highest), parent, bool(all))
        return [Model(**row) for row in rows]

    def wait(self) -> None:
        """Waits until all kept and best models are durable, and the rest are on two nodes."""
        with self._guard:
            self._cache.wait()

    def stop(self) -> None:
        """Ends the search on all nodes: flushes what is due, and frees their memory of the rest."""
        with self._guard:
            self._cache.stop()

    def close(self, wait: bool = True) -> None:
        """With `wait`, does that for the models which this object has put, scored or kept."""
        if self._guard.is_closed or self._guard.is_in_child:
            return
        with self._guard:
            cache, self._open, self._guard.is_closed = self._cache, None, True
            try:
                if wait:
                    cache.wait_for_own()
            finally:
                del cache
