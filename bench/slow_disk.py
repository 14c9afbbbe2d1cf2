"""A stand-in for the page cache and a slow device: FUSE, with an LRU cache and a throttle.

Files are opened with direct_io, so every read comes here. They are named 0, 1 and so on, and hold
zeros.
"""

import collections
import ctypes
import errno
import heapq
import os
import select
import struct
import threading
import time
from pathlib import Path

BLOCK = 128 << 10

# From linux/fuse.h, linux/mount.h and linux/sched.h.
LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, INIT, INTERRUPT, BATCH_FORGET = (
    1,
    2,
    3,
    14,
    15,
    18,
    26,
    36,
    42,
)
REQUEST = struct.Struct("<IIQQ16x")
ROOT_NODE, FOPEN_DIRECT_IO = 1, 1
MS_RDONLY, MS_REC, MS_PRIVATE, MNT_DETACH, CLONE_NEWNS = 1, 1 << 14, 1 << 18, 2, 1 << 17

LIBC = ctypes.CDLL(None, use_errno=True)


def check(result: int, what: str) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), f"cannot {what}: {os.strerror(ctypes.get_errno())}")


class SlowDisk:
    """Mounted in a namespace that only this process and its children are in. That takes root."""

    def __init__(self, folder: Path, file_bytes: int):
        self.folder = folder
        self._file_bytes = file_bytes
        self.reset(0, float("inf"))
        check(LIBC.unshare(CLONE_NEWNS), "make a mount namespace")
        check(LIBC.mount(None, b"/", None, MS_REC | MS_PRIVATE, None), "make the mounts private")
        self._kernel = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
        options = f"fd={self._kernel},rootmode=40000,user_id={os.getuid()},group_id={os.getgid()}"
        folder.mkdir()
        check(
            LIBC.mount(b"slow", bytes(folder), b"fuse", MS_RDONLY, options.encode()),
            f"mount {folder}",
        )
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self) -> None:
        check(LIBC.umount2(bytes(self.folder), MNT_DETACH), f"unmount {self.folder}")

    def reset(self, cache_bytes: int, bytes_per_second: float) -> None:
        """Empties the cache. Nothing may be reading."""
        self._arrivals: collections.OrderedDict[tuple[int, int], float] = collections.OrderedDict()
        self._cache_blocks = cache_bytes // BLOCK
        self._block_seconds = BLOCK / bytes_per_second
        self._idle_from = 0.0
        self.device_bytes = 0

    def _fetch(self, node: int, block: int) -> float:
        """When the block is, or was, in the cache."""
        arrival = self._arrivals.pop((node, block), None)
        if arrival is None:
            arrival = self._idle_from = max(self._idle_from, time.monotonic()) + self._block_seconds
            self.device_bytes += BLOCK
        self._arrivals[node, block] = arrival
        if len(self._arrivals) > self._cache_blocks:
            self._arrivals.popitem(last=False)
        return arrival

    def _attributes(self, node: int) -> bytes:
        mode = 0o040555 if node == ROOT_NODE else 0o100444
        return struct.pack("<QQ44xII12xI4x", node, self._file_bytes, mode, 1, BLOCK)

    def _answer(self, operation: int, node: int, body: bytes) -> tuple[float, int, bytes]:
        """When to answer, with which error, and with what."""
        if operation == READ:
            offset, size = struct.unpack_from("<8xQI", body)
            size = max(0, min(size, self._file_bytes - offset))
            blocks = range(offset // BLOCK, (offset + size + BLOCK - 1) // BLOCK)
            return max((self._fetch(node, block) for block in blocks), default=0), 0, bytes(size)
        if operation == INIT:
            return 0, 0, struct.pack("<II12xI40x", 7, 23, BLOCK)
        if operation == LOOKUP and body[:-1].isdigit():
            node = ROOT_NODE + 1 + int(body[:-1])
            return 0, 0, struct.pack("<Q8xQQ8x", node, 3600, 3600) + self._attributes(node)
        if operation == GETATTR:
            return 0, 0, struct.pack("<Q8x", 3600) + self._attributes(node)
        if operation == OPEN:
            return 0, 0, struct.pack("<8xI4x", FOPEN_DIRECT_IO)
        return 0, {LOOKUP: errno.ENOENT, RELEASE: 0}.get(operation, errno.ENOSYS), b""

    def _serve(self) -> None:
        due: list[tuple[float, bytes]] = []
        while True:
            try:
                while due and due[0][0] <= time.monotonic():
                    os.write(self._kernel, heapq.heappop(due)[1])
                select.select(
                    [self._kernel], [], [], max(0, due[0][0] - time.monotonic()) if due else None
                )
                request = os.read(self._kernel, BLOCK + 4096)
            except (BlockingIOError, FileNotFoundError):  # Nothing has come, or the reader is gone.
                continue
            except OSError as failure:
                if failure.errno in (errno.ENODEV, errno.ECONNABORTED):  # It was unmounted.
                    return
                raise
            _, operation, number, node = REQUEST.unpack_from(request)
            if operation not in (FORGET, BATCH_FORGET, INTERRUPT):
                when, error, body = self._answer(operation, node, request[REQUEST.size :])
                heapq.heappush(
                    due, (when, struct.pack("<IiQ", 16 + len(body), -error, number) + body)
                )
