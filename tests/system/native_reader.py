"""Restores one array of int32 through the C API: native_reader.py LIBRARY NAME REGION COUNT.

It prints the newest version, and the array's SHA-256.
"""

import ctypes
import hashlib
import sys

INT32 = 4
NEWEST = -1


def main():
    path, name, region, count = sys.argv[1:]
    library = ctypes.CDLL(path)
    library.perdure_last_error.restype = ctypes.c_char_p

    def call(function, *arguments):
        if getattr(library, f"perdure_{function}")(*arguments) != 0:
            sys.exit(library.perdure_last_error().decode() or "no checkpoint")

    array = (ctypes.c_int32 * int(count))()
    handle, version = ctypes.c_void_p(), ctypes.c_int64()
    call("open", name.encode(), None, ctypes.byref(handle))
    call("protect_array", handle, region.encode(), array, INT32, ctypes.c_size_t(len(array)))
    call("restore", handle, ctypes.c_int64(NEWEST), ctypes.byref(version))
    call("close", handle)
    print(version.value, hashlib.sha256(array).hexdigest())


if __name__ == "__main__":
    main()
