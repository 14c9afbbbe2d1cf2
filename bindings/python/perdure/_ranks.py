"""What a run's ranks settle among themselves. All of it is collective."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from . import _native
from ._errors import Error
from ._pack import Packer


class Team:
    def __init__(self, session: _native.Session, rank: int, size: int) -> None:
        self.session = session
        self.rank = rank
        self.size = size

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """If the block raises on any rank, it does on all, so that none is left waiting."""
        if self.size == 1:
            yield
            return
        try:
            yield
        except BaseException as mine:
            try:
                self.session.agree(mine)
            except Error as first:
                # The lowest rank's error is the one that all act on.
                if not str(first).startswith(f"rank {self.rank}: "):
                    raise first from mine
            raise
        self.session.agree(None)

    def gather_all(self, mine: Any) -> list[Any]:
        """Each rank's value, which must be JSON."""
        parts = self.session.gather(json.dumps(mine).encode())
        return list(json.loads(self.session.share(b"[" + b",".join(parts) + b"]")))

    def find_replicated(self, packer: Packer) -> set[str]:
        """The regions that every rank has with the same bytes."""
        if self.size == 1:
            return set(packer.regions)
        with self.together():
            mine = {
                name: region.digest(with_bytes=name not in packer.vouched).hex()
                for name, region in packer.regions.items()
            }
        first = json.loads(self.session.share(json.dumps(mine if self.rank == 0 else {}).encode()))
        matches = [int(mine.get(name) == digest) for name, digest in first.items()]
        agreed = self.session.bitwise_and([*matches, 0])
        return {name for name, is_alike in zip(first, agreed, strict=False) if is_alike}
