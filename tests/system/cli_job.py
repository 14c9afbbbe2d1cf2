"""A one-process job for the command's tests: cli_job.py LIBRARY NAME [options] VERSION..."""

import argparse
import ctypes
import os
import signal
import sys

UINT8 = 6
NEWEST = -1


def parse_arguments():
    parser = argparse.ArgumentParser()
    parser.add_argument("library")
    parser.add_argument("name")
    parser.add_argument("versions", type=int, nargs="*")
    parser.add_argument("--owner", type=int)
    parser.add_argument("--regions", type=int, default=1)
    parser.add_argument("--size", type=int, default=64 * 1024)
    parser.add_argument("--restore", action="store_true", help="print the version restored")
    parser.add_argument("--pause", action="store_true", help="wait for input before closing")
    parser.add_argument("--strand", action="store_true", help="die with the last one unflushed")
    return parser.parse_intermixed_args()


class Job:
    def __init__(self, arguments):
        self.library = ctypes.CDLL(arguments.library)
        self.handle = ctypes.c_void_p()
        options = ctypes.c_void_p()
        assert self.library.perdure_options_create(ctypes.byref(options)) == 0
        if arguments.owner is not None:
            assert self.library.perdure_options_set_owner(options, arguments.owner) == 0
        name = arguments.name.encode()
        assert self.library.perdure_open(name, options, ctypes.byref(self.handle)) == 0
        size = arguments.size
        self.buffers = [ctypes.create_string_buffer(size) for _ in range(arguments.regions)]
        for index, buffer in enumerate(self.buffers):
            self.call("protect_array", b"field%d" % index, buffer, UINT8, ctypes.c_size_t(size))

    def call(self, function, *arguments):
        status = getattr(self.library, f"perdure_{function}")(self.handle, *arguments)
        assert status == 0, f"perdure_{function} returned {status}"

    def checkpoint(self, version):
        for index, buffer in enumerate(self.buffers):
            ctypes.memset(buffer, (version + 100 * index) % 256, len(buffer))
        self.call("checkpoint", ctypes.c_int64(version))

    def wait(self):
        return self.library.perdure_wait(self.handle, ctypes.byref(ctypes.c_int32()))

    def restore(self):
        version = ctypes.c_int64()
        self.call("restore", ctypes.c_int64(NEWEST), ctypes.byref(version))
        for index, buffer in enumerate(self.buffers):
            assert set(buffer.raw) == {(version.value + 100 * index) % 256}
        return version.value

    def strand(self, version):
        """The store is away during the flush, as when its file system is unmounted."""
        store = os.environ["PERDURE_PERSISTENT"]
        os.rename(store, store + ".away")
        self.checkpoint(version)
        assert self.wait() != 0
        os.rename(store + ".away", store)
        os.kill(os.getpid(), signal.SIGKILL)


def main():
    arguments = parse_arguments()
    job = Job(arguments)
    if arguments.restore:
        print(job.restore())
    for version in arguments.versions:
        if arguments.strand and version == arguments.versions[-1]:
            job.strand(version)
        job.checkpoint(version)
        assert job.wait() == 0
    if arguments.pause:
        print("paused", flush=True)
        sys.stdin.read()
    job.call("close")


if __name__ == "__main__":
    main()
