"""A one-process job that saves given arrays: arrays_job.py LIBRARY NAME FILE.

FILE is a pickle of {version: {region: (type, shape, bytes)}}, with the C API's numbers for types.
"""

import ctypes
import pickle
import sys
from pathlib import Path

Extents = ctypes.POINTER(ctypes.c_uint64)


class Layout(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("type", ctypes.c_int32),
        ("dimensions", ctypes.c_uint32),
        ("element_size", ctypes.c_uint64),
        ("shape", Extents),
        ("global_shape", Extents),
        ("offset", Extents),
        ("ghosts_before", Extents),
        ("ghosts_after", Extents),
        ("distribution", ctypes.c_int32),
    )


def main():
    path, name, file = sys.argv[1:]
    library = ctypes.CDLL(path)
    library.perdure_last_error.restype = ctypes.c_char_p

    def call(function, *arguments):
        if getattr(library, f"perdure_{function}")(*arguments) != 0:
            sys.exit(library.perdure_last_error().decode())

    handle = ctypes.c_void_p()
    call("open", name.encode(), None, ctypes.byref(handle))
    for version, regions in pickle.loads(Path(file).read_bytes()).items():
        call("begin", handle, ctypes.c_int64(version))
        for region, (number, shape, data) in regions.items():
            extents = (ctypes.c_uint64 * len(shape))(*shape)
            layout = Layout(ctypes.sizeof(Layout), number, len(shape), 0, extents)
            size = ctypes.c_size_t(len(data))
            call("add_buffer", handle, region.encode(), data, size, ctypes.byref(layout))
        call("commit", handle)
    call("close", handle)


if __name__ == "__main__":
    main()
