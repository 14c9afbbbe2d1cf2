"""Small disks that the soak fills, and whose files it damages. It can take back either."""

import contextlib
import os
from pathlib import Path

from job import KIB, MIB


def files_in(folder):
    """With their sizes. Running jobs may delete any of them."""
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                sizes[Path(parent, name)] = os.stat(Path(parent, name)).st_size
    return sizes


def is_log(path):
    return path.parent.name == "perdure.events"


class Flip:
    """It keeps the file open, so that undoing it can't hit another that has taken the name."""

    def __init__(self, tier, file, offset, mask):
        self.tier = tier
        self.is_in_identity = Path(file.name).name == "perdure.store"
        self._file, self._offset, self._mask = file, offset, mask
        self._toggle()

    def undo(self):
        with self._file:
            self._toggle()

    def _toggle(self):
        (byte,) = os.pread(self._file.fileno(), 1, self._offset)
        os.pwrite(self._file.fileno(), bytes([byte ^ self._mask]), self._offset)


class Disks:
    def __init__(self, node, mounts):
        self._mounts = mounts
        self._cleanup = node.cleanup
        self._ballast = {}
        self.inside = mounts.inside
        self.roots = {tier: node.disk / tier for tier in ("persistent", "scratch")}
        for root in self.roots.values():
            mounts.ext4(root, 128 * MIB)
        self.roots["staging"] = node.staging
        mounts.tmpfs(node.staging, 128 * MIB)

    def fill(self, chance):
        tier = chance.choice(sorted(self.roots))
        leave = chance.choice([0, 0, 8 * KIB, 700 * KIB])
        if tier not in self._ballast:
            self._ballast[tier] = self._mounts.fill(self.roots[tier], leave)

    def free(self):
        while self._ballast:
            self._ballast.popitem()[1].unlink()

    def flip(self, tier, folder, chance):
        """Flips a bit of some file in there, and returns how, unless that file has just gone."""
        sizes = files_in(self.inside(folder))
        paths = [path for path in sorted(sizes) if sizes[path] and path.suffix != ".tmp"]
        weights = [0.1 if is_log(path) else 8 if path.suffix == ".pack" else 1 for path in paths]
        if not paths:
            return None
        (path,) = chance.choices(paths, weights)
        try:
            file = self._cleanup.enter_context(path.open("r+b", buffering=0))
        except FileNotFoundError:
            return None
        # Headers and indexes are a small part of a file, and the more delicate one.
        size = os.fstat(file.fileno()).st_size
        start, end = chance.choice([(0, size), (0, size), (0, 16), (size - 400, size)])
        offset = chance.randrange(max(start, 0), min(end, size))
        return Flip(tier, file, offset, 1 << chance.randrange(8))
