"""Calls pool.h as its input says, a line at a time, and prints "ok [VALUE]" or "STATUS MESSAGE".

Its argument is the library. A text is repeated, so that it needs several transfers.
"""

import ctypes
import os
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p

REPEATS = 100_000

library = ctypes.CDLL(sys.argv[1])
library.perdure_last_error.restype = ctypes.c_char_p
pool = c_void_p()
publisher = c_void_p()


def call(name, *arguments):
    if (status := getattr(library, f"perdure_{name}")(*arguments)) != 0:
        raise OSError(f"{status} {library.perdure_last_error().decode()}")


def open_pool(url=None):
    call("pool_open", url, byref(pool))


def put(key, text):
    call("pool_put", pool, key, text * REPEATS, c_size_t(len(text) * REPEATS))


def get(key):
    opened, size = c_void_p(), c_uint64()
    call("object_open", pool, key, byref(opened), byref(size))
    try:
        data = ctypes.create_string_buffer(size.value)
        call("object_read", opened, c_uint64(0), data, c_size_t(size.value))
    finally:
        library.perdure_object_close(opened)
    text = data.raw[: size.value // REPEATS]
    assert data.raw == text * REPEATS
    return text.decode()


def claim(key):
    call("publisher_open", pool, key, byref(publisher))


def publish(text):
    version = c_uint64()
    call("publish", publisher, text * REPEATS, c_size_t(len(text) * REPEATS), byref(version))
    return version.value


def get_in_child(key):
    if (child := os.fork()) == 0:
        try:
            get(key)
        except OSError as error:
            library.perdure_pool_close(pool)
            os._exit(0 if "fork" in str(error) else 1)
        os._exit(2)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


for line in sys.stdin.buffer:
    verb, *words = line.split()
    try:
        value = globals()[verb.decode()](*words)
        print("ok" if value is None else f"ok {value}", flush=True)
    except OSError as error:
        print(error, flush=True)
