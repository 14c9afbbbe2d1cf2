"""Small and read-only file systems, in a mount namespace that ends with the test."""

import os
import subprocess
from pathlib import Path

import pytest


class Mounts:
    """From here on, everything that the node runs is inside the namespace."""

    def __init__(self, node):
        self._node = node
        is_root = os.geteuid() == 0
        unshare = ["unshare", "--mount", *([] if is_root else ["--map-root-user"])]
        keep_open = ["sh", "-c", 'mount -t tmpfs none "$0" && umount "$0" && echo ready && cat']
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        keeper = node.spawn([*unshare, *keep_open, node.staging], **pipes)
        if keeper.stdout.readline() != "ready\n":
            pytest.skip(f"cannot mount in a private namespace: {keeper.stderr.read().strip()}")
        self._root = Path(f"/proc/{keeper.pid}/root")
        user = [] if is_root else ["--user", "--preserve-credentials"]
        node.enter = ["nsenter", "--target", keeper.pid, "--mount", *user, "env", "-C", node.disk]

    def inside(self, path):
        """The path by which the test sees what the jobs see."""
        return self._root / path.relative_to("/")

    def tmpfs(self, path, size):
        path.mkdir(exist_ok=True)
        self._node.run("mount", "-t", "tmpfs", "-o", f"size={size}", "none", path)

    def bind(self, path):
        path.mkdir(exist_ok=True)
        self._node.run("mount", "--bind", path, path)

    def set_read_only(self, path, read_only=True):
        self._node.run("mount", "-o", f"remount,bind,{'ro' if read_only else 'rw'}", path)

    def fill(self, path, leave=0):
        """Takes the free space of a tmpfs. Deleting the file that it returns gives that back."""
        ballast = self.inside(path) / "ballast"
        volume = os.statvfs(ballast.parent)
        with ballast.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, volume.f_bavail * volume.f_frsize - leave)
        return ballast
