"""Restarts through VeloC's API as an independent process: veloc_reader.py LIBRARY ID NAME REGION...

It prints the version, and the SHA-256 of each region. The region "file" is a routed one.
"""

import ctypes
import hashlib
import sys
from pathlib import Path

RECOVER_SOME = 1


def main():
    path, process, name, *regions = sys.argv[1:]
    library = ctypes.CDLL(path)

    def call(function, *arguments):
        if (result := getattr(library, f"VELOC_{function}")(*arguments)) < 0:
            sys.exit(f"{function} returned {result}")
        return result

    def read(region):
        if region == "file":
            routed = ctypes.create_string_buffer(1024)
            call("Route_file", b"any name", routed)
            return Path(routed.value.decode()).read_bytes()
        buffer = ctypes.create_string_buffer(call("Recover_size", int(region)))
        call("Mem_protect", int(region), buffer, ctypes.c_size_t(len(buffer)), ctypes.c_size_t(1))
        call("Recover_selective", RECOVER_SOME, ctypes.byref(ctypes.c_int(int(region))), 1)
        return buffer.raw

    call("Init_single", int(process), b"")
    version = call("Restart_test", name.encode(), 0)
    call("Restart_begin", name.encode(), version)
    print(version, *(hashlib.sha256(read(region)).hexdigest() for region in regions))
    call("Restart_end", 1)
    call("Finalize", 1)


if __name__ == "__main__":
    main()
