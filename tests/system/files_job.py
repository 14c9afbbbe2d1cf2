"""A one-process job that checkpoints files: files_job.py LIBRARY VERSION [--die]

It prints the names in the newest version first. With --die, it is killed before its commit.
"""

import ctypes
import os
import signal
import sys

NEWEST = -1
FILE_SIZE = 1 << 16


def main():
    library = ctypes.CDLL(sys.argv[1])
    version = int(sys.argv[2])
    handle, folder = ctypes.c_void_p(), ctypes.c_char_p()
    assert library.perdure_open(b"files", None, ctypes.byref(handle)) == 0
    newest = ctypes.c_int64(NEWEST)
    assert library.perdure_files_restore(handle, newest, ctypes.byref(folder), None) >= 0
    if folder.value:
        print(*os.listdir(folder.value.decode() + "/locked"), flush=True)

    assert library.perdure_begin(handle, ctypes.c_int64(version)) == 0
    assert library.perdure_files_folder(handle, ctypes.byref(folder)) == 0
    os.chdir(folder.value)
    os.mkdir("locked")
    for name in (b"locked/%d" % version, b"two\nlines \xff"):
        with open(name, "wb") as file:
            file.write(name.ljust(FILE_SIZE))
    os.chmod("locked", 0o500)
    os.chdir("/")
    if "--die" in sys.argv:
        os.kill(os.getpid(), signal.SIGKILL)
    assert library.perdure_commit(handle) == 0
    assert library.perdure_close(handle) == 0


main()
