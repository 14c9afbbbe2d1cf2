"""A job whose versions differ in one chunk each: chain_job.py LIBRARY.

CHAIN_JOB="save 1 2 3" writes those versions, and "check 1 2" restores and compares them. "newest"
does so for the newest, and prints its number. The order is in a variable, since a restore warns
when its command line is not the writer's.
"""

import ctypes
import os
import random
import sys

UINT8 = 6
MIB = 1 << 20
CHUNKS = 8
# Half of each byte is noise, so that it compresses to about a half.
LETTERS = bytes(65 + byte % 16 for byte in range(256))


def contents(version):
    """Version V has changed chunk V % CHUNKS. CHAIN_SEED tells one job's data from another's."""
    seeds = [
        f"{os.environ.get('CHAIN_SEED')} {at} {(version - at) // CHUNKS}" for at in range(CHUNKS)
    ]
    return b"".join(random.Random(seed).randbytes(MIB) for seed in seeds).translate(LETTERS)


def main():
    verb, *versions = os.environ["CHAIN_JOB"].split()
    library = ctypes.CDLL(sys.argv[1])
    library.perdure_last_error.restype = ctypes.c_char_p

    def call(function, *arguments):
        if getattr(library, f"perdure_{function}")(*arguments) != 0:
            sys.exit(library.perdure_last_error().decode() or "no checkpoint")

    buffer = ctypes.create_string_buffer(CHUNKS * MIB)
    handle = ctypes.c_void_p()
    call("open", b"state", None, ctypes.byref(handle))
    call("protect_array", handle, b"bytes", buffer, UINT8, ctypes.c_size_t(len(buffer)))
    for version in [-1] if verb == "newest" else map(int, versions):
        if verb == "save":
            buffer.raw = contents(version)
            call("checkpoint", handle, ctypes.c_int64(version))
            call("wait", handle, ctypes.byref(ctypes.c_int32()))
        else:
            found = ctypes.c_int64()
            call("restore", handle, ctypes.c_int64(version), ctypes.byref(found))
            assert buffer.raw == contents(found.value), f"version {found.value} is wrong"
            print(found.value)
    call("close", handle)


if __name__ == "__main__":
    main()
