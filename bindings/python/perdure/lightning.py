"""A CheckpointIO for Lightning's Trainer and Fabric.

    trainer = Trainer(plugins=[perdure.lightning.CheckpointIO("run-a")])

Lightning looks for its checkpoints as files, so each path gets a small one that names a version.
"""

import importlib
import importlib.util
import json
import os
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from lightning_utilities import apply_to_collection

from . import _native
from ._errors import Damaged, InvalidArgument, NotFound, Unsupported
from ._run import Run, check_new_version
from ._settings import Location, Setting, sources_of

__all__ = ["CheckpointIO"]

if TYPE_CHECKING:
    from lightning.fabric.plugins import CheckpointIO as _Base
else:
    # Lightning comes as two packages with classes of their own, and a job may use either or both.
    _packages = ("lightning.fabric", "lightning_fabric")
    _used = [name for name in _packages if name in sys.modules]
    _used = _used or [_packages[importlib.util.find_spec("lightning") is None]]
    _Base = type(
        "_Base",
        tuple(importlib.import_module(f"{name}.plugins").CheckpointIO for name in _used),
        {},
    )

_MAGIC = b'{"perdure":'
_MOST_PENDING = 4
"""After this many saves with a flush still going, the next waits, so that old versions can go."""


def _read_pointer(path: Path) -> dict[str, Any] | None:
    """None for another kind of file."""
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            return None
        data = _MAGIC + file.read()
    try:
        pointer = dict(json.loads(data))
        if pointer["perdure"] > 1:
            raise Unsupported(f"{path} was saved by a newer release of Perdure")
        if not [check_new_version(pointer["name"], one) for one in pointer["versions"]]:
            raise ValueError("it names no version")
    except (KeyError, TypeError, ValueError) as error:
        raise Damaged(
            f"{path} is damaged ({error}); `perdure ls` shows the versions that Run.load can give"
        ) from error
    return pointer


def _write_pointer(path: Path, pointer: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    with temporary.open("w") as file:
        json.dump(pointer, file)
        file.flush()
        os.fsync(file.fileno())
    temporary.replace(path)
    # What the old pointer named may be deleted next.
    folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


class CheckpointIO(_Base):
    """Keeps the checkpoints as versions of the series `name`, in a store as for `perdure.open`.

    What Lightning removes or replaces stays until the checkpoints after it are durable.
    """

    def __init__(
        self,
        location: Location | None = None,
        name: str = "lightning",
        *,
        allow_pickle: bool = False,
        **settings: Setting,
    ) -> None:
        super().__init__()
        _native.check_name(name)
        self._location = location
        self._name = name
        self._allow_pickle = allow_pickle
        self._settings = settings | {"max_versions": 0, "persistent_interval": 0}
        self._run: Run | None = None
        self._next: int | None = None
        self._removed: set[Path] = set()
        self._replaced: set[Path] = set()
        self._unwanted: list[int] = []
        self._saves_pending = 0

    def _open(self) -> Run:
        """Not in the constructor, since most ranks never save, and strategies pickle this."""
        if self._run is None:
            self._run = Run(self._location, group=None, owner=None, **self._settings)
        return self._run

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Location, storage_options: Any = None
    ) -> None:
        if storage_options is not None or "://" in os.fspath(path):
            raise InvalidArgument(
                "a checkpoint's path must be a local one, with no storage_options"
            )
        run, file = self._open(), Path(path).absolute()
        if self._saves_pending >= _MOST_PENDING or (self._saves_pending and run._session.is_idle()):
            self._settle(run.wait)
        if self._next is None:
            self._next = max((one.version for one in run.versions(self._name)), default=0) + 1
        # A file may still name a version that was lost, so no number is ever used again.
        version = max(self._next, time.time_ns() // 1000)
        self._next = version + 1
        run.save(self._name, version, checkpoint, allow_pickle=self._allow_pickle)
        self._saves_pending += 1

        earlier = self._versions_at(file)
        _write_pointer(file, {"perdure": 1, "name": self._name, "versions": [version, *earlier]})
        self._removed.discard(file)
        self._replaced.add(file)

    def load_checkpoint(
        self, path: Location, map_location: Any = None, weights_only: bool | None = None
    ) -> dict[str, Any]:
        """Also loads the files that Lightning itself has written."""
        allow_pickle = self._allow_pickle if weights_only is None else not weights_only
        if (pointer := _read_pointer(Path(path))) is None:
            return dict(torch.load(path, map_location or "cpu", weights_only=not allow_pickle))
        for version in pointer["versions"]:
            try:
                state = self._open().load(pointer["name"], version, allow_pickle=allow_pickle)
            except NotFound:
                continue
            if version != pointer["versions"][0]:
                warnings.warn(
                    f"the last save to {path} never completed; loading the one before", stacklevel=2
                )
            if isinstance(map_location, str | torch.device):
                state = apply_to_collection(state, torch.Tensor, lambda one: one.to(map_location))
            return dict(state)
        raise NotFound(
            f"{path} names version {pointer['versions'][0]} of {pointer['name']}, which this store "
            "lacks; if its job lost a node while saving it, resume from the checkpoint before"
        )

    def remove_checkpoint(self, path: Location) -> None:
        self._removed.add(Path(path).absolute())

    def teardown(self) -> None:
        """Waits until all is durable. A later call opens the store again."""
        run, self._run, self._next = self._run, None, None
        self._settle(run.close if run else lambda: None)

    def _versions_at(self, file: Path) -> list[int]:
        try:
            pointer = _read_pointer(file) if file.is_file() and not file.is_symlink() else None
        except (Damaged, Unsupported):
            return []  # It can still be replaced or removed, and what it named stays.
        return list(pointer["versions"]) if pointer and pointer["name"] == self._name else []

    def _settle(self, wait: Callable[[], object]) -> None:
        try:
            wait()
        except BaseException:
            # What stood in for the versions that failed must now stay.
            self._removed.clear()
            self._replaced.clear()
            raise
        self._clear_up()

    def _clear_up(self) -> None:
        for file in self._removed:
            self._unwanted += self._versions_at(file)
            file.unlink(missing_ok=True)
        for file in self._replaced - self._removed:
            versions = self._versions_at(file)
            if len(versions) > 1:
                _write_pointer(file, {"perdure": 1, "name": self._name, "versions": versions[:1]})
                self._unwanted += versions[1:]
        self._removed.clear()
        self._replaced.clear()
        self._saves_pending = 0
        sources = sources_of(self._location, self._settings)
        self._unwanted = [
            one for one in self._unwanted if not _native.remove(sources, self._name, one)
        ]
