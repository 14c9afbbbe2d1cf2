"""Saving and loading a job's state."""

import contextlib
import operator
import sys
import weakref
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, SupportsIndex, cast, overload

from . import _native
from ._arrays import Array
from ._errors import EarlierFailure, Error, InvalidArgument, NotFound
from ._groups import ranks_of
from ._guard import Guard
from ._loading import Load, found
from ._outline import Outline
from ._pack import Packer, region_of
from ._ranks import Team
from ._settings import Location, Setting, sources_of
from ._stores import Version
from ._unpack import check_keys

Level = Literal["none", "staged", "local", "redundant", "durable"]
_EXIT_SUSPENDED = 75


@dataclass(frozen=True)
class Comparison:
    """How a run's versions so far compare with those of its `reference`."""

    verdict: Literal["same", "different", "undecided"]
    agreed_through: int | None
    version: int | None
    """The first that differs, or else the first that is undecided."""
    region: str
    compared: int
    """Versions that both runs have."""
    skipped: int
    """Versions that the reference lacks."""


def check_version(name: str, version: SupportsIndex | None) -> int | None:
    if not isinstance(name, str):
        raise InvalidArgument(f"a series' name is a str, not {name!r}")
    _native.check_name(name)
    try:
        number = None if version is None else operator.index(version)
    except TypeError:
        number = -1
    if number is not None and not 0 <= number < 2**63:
        raise InvalidArgument(f"a version is a whole number from 0 up, not {version!r}")
    return number


def check_new_version(name: str, version: SupportsIndex) -> int:
    if (number := check_version(name, version)) is None:
        raise InvalidArgument("a version is a whole number from 0 up, not None")
    return number


def _outside_of(optimizer: Any) -> Callable[[Array], bool]:
    """Tells the arrays that may change before the optimizer's next step."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(optimizer, torch.optim.Optimizer):
        raise InvalidArgument(f"overlap takes a PyTorch optimizer, not {optimizer!r}")
    tensors = [tensor for group in optimizer.param_groups for tensor in group["params"]]
    tensors += [value for state in optimizer.state.values() for value in state.values()]
    steady = {
        tensor.untyped_storage().data_ptr()
        for tensor in tensors
        if type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    }

    def is_outside(array: Any) -> bool:
        return array.library != "torch" or array.tensor.untyped_storage().data_ptr() not in steady

    return is_outside


def _release(session: _native.Session, guard: Guard, lent: list[_native.Region]) -> None:
    if not guard.is_in_child:
        guard.close()
        session.release()
        lent.clear()
    else:
        _INHERITED.append(session)


_INHERITED: list[_native.Session] = []
"""A forked child lacks these sessions' threads, so it must leave them as they are."""


class Run:
    """A job's side of a store. Threads take turns with it.

    With a group, every rank makes the same calls, but for `versions` and `prepare`, and a failure
    on one is raised on all.
    """

    def __init__(
        self,
        location: Location | None = None,
        *,
        group: object = None,
        owner: int | None = None,
        **settings: Setting,
    ) -> None:
        if owner is not None and not 0 <= owner < 2**32:
            raise InvalidArgument(f"an owner is a whole number from 0 to {2**32 - 1}, not {owner}")
        sources = sources_of(location, settings)
        self._ranks = ranks_of(group)
        self._session = _native.Session(sources, self._ranks, owner)
        self.rank = self._ranks.rank if self._ranks else 0
        self.ranks = self._ranks.size if self._ranks else 1
        self._team = Team(self._session, self.rank, self.ranks)
        self._guard = Guard("run")
        self._lent: list[_native.Region] = []  # Being copied in the background.
        self._unstarted: Error | None = None
        self._fenced: weakref.WeakSet[Any] = weakref.WeakSet()
        self._finalizer = weakref.finalize(self, _release, self._session, self._guard, self._lent)

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """After an exception, it only waits for this rank's flushes, and logs their failure."""
        if kind is None:
            self.close()
        elif not self._guard.is_in_child and not self._guard.is_closed:
            with self._guard:
                self._finalizer()

    def prepare(self, state: object, *, allow_pickle: bool = False) -> None:
        """Gets memory ready in the background, so that the first save is as quick as the rest."""
        with self._guard:
            packer = Packer(allow_pickle)
            packer.pack(state)
            self._session.expect(packer.size(), 3 * len(packer.regions) + 1)

    def save(
        self,
        name: str,
        version: SupportsIndex,
        state: object,
        *,
        overlap: object = None,
        allow_pickle: bool = False,
    ) -> None:
        """Stores the values that `state` has now, and returns while they are flushed.

        `overlap` is a PyTorch optimizer. Its parameters and state are then copied while training
        goes on, and its next step waits for that. Nothing else may change them before that step.
        """
        with self._guard:
            with self._team.together():
                number = check_new_version(name, version)
                packer = (
                    Packer(allow_pickle)
                    if overlap is None
                    else Packer(allow_pickle, _outside_of(overlap))
                )
                tree = packer.pack(state)
            regions = self._regions(packer, tree)
            if overlap is None:
                self._take(name, number, regions)
            else:
                self._start(name, number, regions)
                self._fence_before_steps(overlap)

    def start(
        self, name: str, version: SupportsIndex, state: object, *, allow_pickle: bool = False
    ) -> None:
        """A save that returns before its copy. No array in `state` may change until `fence`."""
        with self._guard:
            self._start(*self._capture(name, version, state, allow_pickle=allow_pickle))

    def fence(self) -> None:
        """Waits for the copy that `start` began, if there is one. So does every other call."""
        with self._guard:
            if self._lent:
                self._report(self._end_copy)

    def wait(self) -> Level:
        """Waits until the newest versions are as safe as the settings make them, and says how."""
        with self._guard:
            return cast(Level, self._session.wait())

    def due(self) -> bool:
        """Whether the `interval` setting calls for a save. It is cheap enough for each step."""
        with self._guard:
            return self._session.due()

    def should_stop(self) -> bool:
        """Whether the job is to suspend. All ranks hear so at the same call, which is cheap."""
        with self._guard:
            return self._session.should_stop()

    @overload
    def suspend(self) -> int: ...
    @overload
    def suspend(
        self, name: str, version: SupportsIndex, state: object, *, allow_pickle: bool = False
    ) -> int: ...
    def suspend(self, *what: Any, allow_pickle: bool = False, **named: Any) -> int:
        """Saves, if given what `save` takes, and closes. Returns the status to exit with.

        Under `perdure preempt` it doesn't return, since the arrays lose their memory.
        """
        with self._guard:
            name: str | None = None
            number, regions = 0, list[_native.Region]()
            if what or named:
                name, number, regions = self._capture(*what, allow_pickle=allow_pickle, **named)
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(AttributeError, OSError, ValueError):
                    stream.flush()
            try:
                self._session.suspend(name, number, regions)
            except Error:
                with contextlib.suppress(Error):
                    self._close()
                raise
            self._close()
        return _EXIT_SUSPENDED

    def latest(self, name: str) -> int | None:
        """The version that `load` would give, or None. It checks every byte to be sure of that."""
        with self._guard:
            with self._team.together():
                check_version(name, None)

            def examine() -> int:
                self._session.reader.inspect()
                return self._session.reader.version

            try:
                with found(self._team, name, None, examine, loads=False) as version:
                    return version
            except NotFound as absent:
                if absent.path:
                    raise
                return None

    def load(
        self,
        name: str,
        version: SupportsIndex | None = None,
        *,
        into: object = None,
        keys: Iterable[Hashable] | None = None,
        rank: int | None = None,
        allow_pickle: bool = False,
    ) -> Any:
        """The state of that version, or of the newest that is sound.

        `into` is state with the same keys, shapes and types. Its arrays are filled, and its other
        values replaced, once all is checked. `keys` picks items of a dict. `rank` gives the state
        that this rank saved, on any number of ranks.
        """
        with self._guard:
            with self._team.together():
                number = check_version(name, version)
                chosen = check_keys(keys)
            with found(
                self._team, name, number, lambda: Load(self._team, into, chosen, rank, allow_pickle)
            ) as load:
                return load.finish()

    def reject(self, reason: str = "") -> None:
        """Has this job and later ones pass over the version that was last loaded."""
        with self._guard:
            self._session.reject(reason)

    def versions(self, name: str | None = None) -> list[Version]:
        """The complete versions that this node can see, oldest first. It reads none of the data."""
        with self._guard:
            return [Version(**row) for row in self._session.versions(name or "")]

    def check_reference(self) -> Comparison:
        """Compares the saves so far with the run that the `reference` setting names."""
        with self._guard:
            return Comparison(**self._session.check_reference())

    def close(self) -> None:
        """Does what `wait` does. The run is closed even if that fails, and again does nothing."""
        if self._guard.is_closed or self._guard.is_in_child:
            return
        with self._guard:
            self._close()

    def _close(self) -> None:
        try:
            self._session.close()
        finally:
            self._finalizer()
        if self._ranks:
            self._ranks.close()

    def _capture(
        self, name: str, version: SupportsIndex, state: object, *, allow_pickle: bool
    ) -> tuple[str, int, list[_native.Region]]:
        with self._team.together():
            number = check_new_version(name, version)
            packer = Packer(allow_pickle)
            tree = packer.pack(state)
        return name, number, self._regions(packer, tree)

    def _regions(self, packer: Packer, tree: Any) -> list[_native.Region]:
        shared = self._team.find_replicated(packer)
        own = [name for name in packer.regions if name not in shared]
        regions = [region_of(Outline(tree, packer.leaves, own))]
        for name, region in packer.regions.items():
            if name in shared:
                region.replicate()
            if name not in shared or self.rank == 0:
                regions.append(region)
        return regions

    def _take(self, name: str, version: int, regions: list[_native.Region]) -> None:
        self._report(lambda: self._session.save(name, version, regions))

    def _start(self, name: str, version: int, regions: list[_native.Region]) -> None:
        self._lent += regions  # Before the copy can begin, whatever interrupts this.
        self._unstarted = None
        try:
            self._session.start(name, version, regions)
        except Error as failure:
            if self.ranks == 1:
                raise
            self._unstarted = failure  # The other ranks can hear of it only at the fence.
        self._lent[:] = regions

    def _end_copy(self) -> Error | None:
        if self._unstarted is not None:
            raise self._unstarted
        return self._session.fence()

    def _report(self, take: Callable[[], Error | None]) -> None:
        try:
            with self._team.together():
                earlier = take()
        finally:
            self._lent.clear()
        try:
            with self._team.together():
                if earlier is not None:
                    raise earlier
        except Error as cause:
            failure = EarlierFailure(f"this save was taken, but an earlier one failed: {cause}")
            failure.errno, failure.path = getattr(cause, "errno", None), cause.path
            raise failure from cause

    def _fence_before_steps(self, optimizer: Any) -> None:
        if optimizer in self._fenced:
            return
        run = weakref.ref(self)

        def fence(*_: object) -> None:
            if (alive := run()) is not None and alive._lent:
                alive.fence()

        optimizer.register_step_pre_hook(fence)
        self._fenced.add(optimizer)


def open(
    location: Location | None = None,
    *,
    group: object = None,
    owner: int | None = None,
    **settings: Setting,
) -> Run:
    """Opens a store, which it makes if need be.

    `location` is a folder, a URL or a settings file, and keywords override the settings. `group` is
    an mpi4py communicator or a torch.distributed group. Independent processes that save under one
    name each give an `owner`.
    """
    return Run(location, group=group, owner=owner, **settings)
