"""Small and read-only file systems, in a mount namespace that ends with the test."""

import errno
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

    def ext4(self, path, size):
        """Unlike a tmpfs, it counts as a disk. Its loop device is freed with the namespace."""
        path.mkdir(exist_ok=True)
        image = self._node.private / f"{path.name}.ext4"
        with image.open("wb") as file:
            file.truncate(size)
        script = 'PATH=$PATH:/usr/sbin; mkfs.ext4 -q -b 4096 -m 0 "$0" && mount -o loop "$0" "$1"'
        made = self._node.spawn(["sh", "-c", script, image, path], stderr=subprocess.PIPE)
        complaint = made.communicate()[1]
        if made.returncode != 0:
            pytest.skip(f"cannot mount a disk image: {complaint.strip()}")

    def bind(self, path):
        path.mkdir(exist_ok=True)
        self._node.run("mount", "--bind", path, path)

    def set_read_only(self, path, read_only=True):
        self._node.run("mount", "-o", f"remount,bind,{'ro' if read_only else 'rw'}", path)

    def fill(self, path, leave=0):
        """Takes the free space there. Deleting the file that it returns gives that back."""
        ballast = self.inside(path) / "ballast"
        volume = os.statvfs(ballast.parent)
        with ballast.open("wb") as file:
            try:
                os.posix_fallocate(file.fileno(), 0, volume.f_bavail * volume.f_frsize - leave)
            except OSError as error:
                # A disk's own bookkeeping, or a running job, may have taken some.
                if error.errno != errno.ENOSPC:
                    raise
        return ballast
