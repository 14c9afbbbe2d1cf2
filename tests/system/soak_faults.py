"""Small disks that the soak fills, and whose files it damages. It can take back either."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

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


class Flip(NamedTuple):
    tier: str
    path: Path
    inode: int
    offset: int
    mask: int

    def toggle(self):
        """False if the file has been deleted or replaced."""
        with contextlib.suppress(FileNotFoundError), self.path.open("r+b", buffering=0) as file:
            if os.fstat(file.fileno()).st_ino == self.inode:
                (byte,) = os.pread(file.fileno(), 1, self.offset)
                os.pwrite(file.fileno(), bytes([byte ^ self.mask]), self.offset)
                return True
        return False


class Disks:
    def __init__(self, node, mounts):
        self._mounts = mounts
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
        # Headers and indexes are a small part of a file, and the more delicate one.
        size = sizes[path]
        start, end = chance.choice([(0, size), (0, size), (0, 16), (size - 400, size)])
        offset = chance.randrange(max(start, 0), min(end, size))
        with contextlib.suppress(FileNotFoundError):
            flip = Flip(tier, path, path.stat().st_ino, offset, 1 << chance.randrange(8))
            return flip if flip.toggle() else None
        return None
