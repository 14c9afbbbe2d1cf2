"""Jobs that save and restore any bytes that a test gives them, through the C API.

As a program: BYTES_JOB="checkpoint|restore VERSION" bytes_job.py LIBRARY FILE. The order is in a
variable, since a restore warns when its command line is not the writer's.
"""

import ctypes
import json
import math
import os
import struct
import sys
from pathlib import Path

UINT8 = 6


def wave(size, phase=0):
    """Doubles that compress only after a shuffle."""
    return b"".join(struct.pack("d", math.sin(phase + at * 1e-5)) for at in range(size // 8))


class BytesJobs:
    """Each call is a whole job. Keywords are settings."""

    def __init__(self, node, build):
        self._node = node
        self._file = node.private / "bytes"
        self._program = [sys.executable, __file__, build / "lib" / "libperdure.so", self._file]

    def _run(self, verb, version, data, **settings):
        self._file.write_bytes(data)
        return self._node.run(*self._program, BYTES_JOB=f"{verb} {version}", **settings).stderr

    def save(self, version, data, **settings):
        assert self._run("checkpoint", version, data, **settings) == ""

    def fail_to_save(self, version, data, **settings):
        return self._run("checkpoint", version, data, expect=1, **settings)

    def restore(self, version, size, **settings):
        assert self._run("restore", version, bytes(size), **settings) == ""
        return self._file.read_bytes()

    def fail_to_restore(self, version, size, **settings):
        return self._run("restore", version, bytes(size), expect=1, **settings)

    def stored_bytes(self):
        """By version."""
        rows = json.loads(self._node.perdure("ls", "--json").stdout)["versions"]
        return {row["version"]: row["stored_bytes"] for row in rows}


def main():
    path, file = sys.argv[1:]
    verb, version = os.environ["BYTES_JOB"].split()
    library = ctypes.CDLL(path)
    library.perdure_last_error.restype = ctypes.c_char_p

    def call(function, *arguments):
        if getattr(library, f"perdure_{function}")(*arguments) != 0:
            sys.exit(library.perdure_last_error().decode() or "no checkpoint")

    data = Path(file).read_bytes()
    buffer = ctypes.create_string_buffer(data, len(data))
    handle = ctypes.c_void_p()
    call("open", b"state", None, ctypes.byref(handle))
    call("protect_array", handle, b"bytes", buffer, UINT8, ctypes.c_size_t(len(data)))
    call(verb, handle, ctypes.c_int64(int(version)), *[None] * (verb == "restore"))
    call("close", handle)
    Path(file).write_bytes(buffer.raw)


if __name__ == "__main__":
    main()
