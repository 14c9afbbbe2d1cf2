"""A one-process job that saves doubles: floats_job.py LIBRARY TYPE STEP...

A step is VERSION, VERSION+SHIFT, which shifts the last value, or `check`, which prints its answer.
"""

import array
import ctypes
import json
import math
import sys

COUNT = 70_001
TYPES = {"float64": 13, "bytes": None}
VERDICTS = ["same", "undecided", "different"]


class Comparison(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("verdict", ctypes.c_int32),
        ("agreed_through", ctypes.c_int64),
        ("version", ctypes.c_int64),
        ("region", ctypes.c_char_p),
        ("compared", ctypes.c_uint64),
        ("skipped", ctypes.c_uint64),
    )

    def as_dict(self):
        fields = {name: getattr(self, name) for name, _ in self._fields_[1:]}
        return fields | {"verdict": VERDICTS[self.verdict], "region": self.region.decode()}


def main():
    path, type_name, *steps = sys.argv[1:]
    library = ctypes.CDLL(path)
    library.perdure_last_error.restype = ctypes.c_char_p

    def call(function, *arguments):
        if getattr(library, f"perdure_{function}")(*arguments) < 0:
            sys.exit(library.perdure_last_error().decode())

    values = array.array("d", (math.sin(at) for at in range(COUNT)))
    address = ctypes.c_void_p(values.buffer_info()[0])
    handle = ctypes.c_void_p()
    call("open", b"wave", None, ctypes.byref(handle))
    if TYPES[type_name]:
        call("protect_array", handle, b"u", address, TYPES[type_name], ctypes.c_size_t(COUNT))
    else:
        call("protect", handle, b"u", address, ctypes.c_size_t(8 * COUNT), None)
    for step in steps:
        if step == "check":
            comparison = Comparison(ctypes.sizeof(Comparison))
            if library.perdure_check_reference(handle, ctypes.byref(comparison)) < 0:
                print(json.dumps({"error": library.perdure_last_error().decode()}))
            else:
                print(json.dumps(comparison.as_dict()))
            continue
        version, _, shift = step.partition("+")
        values[-1] = int(version) + float(shift or 0)
        call("checkpoint", handle, ctypes.c_int64(int(version)))
    call("close", handle)


if __name__ == "__main__":
    main()
