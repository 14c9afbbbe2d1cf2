"""STORE MOCK: saves an array that lies on the mock GPU, as a library like JAX would offer it."""

import ctypes
import sys
from ctypes import byref, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p

import perdure

cuda = ctypes.CDLL(sys.argv[2])
context, address = c_void_p(), c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
cuda.cuCtxPushCurrent_v2(context)
cuda.cuMemAlloc_v2(byref(address), c_size_t(12))


class ManagedTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("dimensions", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", c_void_p),
        ("offset", c_uint64),
        ("context", c_void_p),
        ("deleter", c_void_p),
    )


TENSOR = ManagedTensor(address, (2, 0), 2, 1, 8, 1, (c_int64 * 2)(3, 4))
NAME = b"dltensor"


class OnGpu:
    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, stream):
        if stream != -1:  # That waives its promise to have queued the work by now.
            cuda.cuMemsetD8Async(address, 7, c_size_t(12), None)
        ctypes.pythonapi.PyCapsule_New.restype = ctypes.py_object
        return ctypes.pythonapi.PyCapsule_New(byref(TENSOR), NAME, None)


with perdure.open(sys.argv[1]) as run:
    run.save("train", 1, {"w": OnGpu()})
