"""Writes small Darshan logs of each format. As a program, prints what PyDarshan reads in logs."""

import json
import random
import struct
import sys
import zlib
from typing import NamedTuple


class Module(NamedTuple):
    index: int
    version: int
    counters: int = 0
    times: int = 0


def modules(first_late_index, posix, mpiio, stdio, dxt_posix, dxt_mpiio):
    return {
        "posix": Module(1, *posix),
        "mpiio": Module(2, *mpiio),
        "stdio": Module(first_late_index, *stdio),
        "dxt_posix": Module(first_late_index + 1, dxt_posix),
        "dxt_mpiio": Module(first_late_index + 2, dxt_mpiio),
    }


# Between them, they have every version of every module that PyDarshan 3.5 knows.
FORMATS = {
    "3.00": modules(7, (1, 68, 15), (1, 51, 15), (1, 13, 15), 1, 1),
    "3.10": modules(7, (2, 64, 15), (2, 51, 15), (1, 13, 15), 1, 1),
    "3.20": modules(8, (3, 64, 17), (3, 51, 17), (2, 14, 15), 1, 1),
    "3.21": modules(8, (4, 69, 17), (3, 51, 17), (2, 14, 15), 1, 2),
    "3.41": modules(9, (4, 69, 17), (3, 51, 17), (2, 14, 15), 1, 2),
}
FILES = {11: b"/data/shared", 12: b"/data/own"}


def records(name, module, order, numbers):
    """Yields each rank's bytes. No two counters are alike, so a wrong index shows."""
    for file, rank in ((11, -1), (12, 0), (12, 2)):
        counters = numbers.sample(range(1, 10**6), module.counters)
        if (name, module.version) == ("posix", 1):
            counters[6] = 0  # Records with calls of fopen are left out.
        times = [number / 64 for number in numbers.sample(range(1, 600), module.times)]
        yield struct.pack(f"{order}Qq{len(counters)}q{len(times)}d", file, rank, *counters, *times)


def dxt_records(order, numbers, threads):
    for rank in (0, 2):
        data = struct.pack(f"{order}Qqq64sqq", 12, rank, 0, b"node%d" % rank, 2, 1)
        for _ in range(3):
            start = numbers.randrange(500) / 64
            offset, size = numbers.sample(range(1, 10**6), 2)
            data += struct.pack(f"{order}qqdd", offset, size, start, start + 0.25)
            data += struct.pack(f"{order}Q", 1 << 46) if threads else b""
        yield data


def write_log(path, version, *, order="<", threads=False):
    """With `threads`, DXT's segments have the thread ids of its newest versions."""
    numbers = random.Random(version)
    wide = version == "3.41"
    slots = 64 if wide else 16
    layout = f"{order}8sqB" + ("7xQ" if wide else "3xI") + f"{2 + 2 * slots}Q{slots}I"
    times = (1_700_000_000, 5, 1_700_000_010, 7) if wide else (1_700_000_000, 1_700_000_010)
    job = struct.pack(f"{order}{len(times) + 3}q1024s", 1000, *times, 4, 77, b"lib_ver=3\n")
    data = zlib.compress(job + b"./solver --steps 10\next4\t/data")

    def place(pieces):
        nonlocal data
        start = len(data)
        data += b"".join(zlib.compress(piece) for piece in pieces)
        return [struct.calcsize(layout) + start, len(data) - start]

    name_map = place(
        struct.pack(f"{order}QI", file, len(name)) + name
        if version == "3.00"
        else struct.pack(f"{order}Q", file) + name + b"\0"
        for file, name in FILES.items()
    )
    maps, versions = [0] * (2 * slots), [0] * slots
    for name, module in FORMATS[version].items():
        dxt = name.startswith("dxt")
        maps[2 * module.index : 2 * module.index + 2] = place(
            dxt_records(order, numbers, threads) if dxt else records(name, module, order, numbers)
        )
        versions[module.index] = module.version + (dxt and threads)
    header = struct.pack(layout, version.encode(), 6567223, 0, 0, *name_map, *maps, *versions)
    path.write_bytes(header + data)
    return path


CALLS = {
    "POSIX": {
        "open": ["OPENS"],
        "stat": ["STATS"],
        "seek": ["SEEKS"],
        "read": ["READS"],
        "write": ["WRITES"],
        "sync": ["FSYNCS", "FDSYNCS"],
    },
    "MPI-IO": {
        "open": ["INDEP_OPENS", "COLL_OPENS"],
        "read": ["INDEP_READS", "COLL_READS", "SPLIT_READS", "NB_READS"],
        "write": ["INDEP_WRITES", "COLL_WRITES", "SPLIT_WRITES", "NB_WRITES"],
        "sync": ["SYNCS"],
    },
    "STDIO": {
        "open": ["OPENS"],
        "seek": ["SEEKS"],
        "read": ["READS"],
        "write": ["WRITES"],
        "sync": ["FLUSHES"],
    },
}


def figures_of_record(module, counters):
    """Yields the effect, the figure's name and its value. Times are in seconds."""
    for effect, names in CALLS[module].items():
        yield effect, "calls", sum(max(counters[name], 0) for name in names)
    for effect, done in (("read", "READ"), ("write", "WRITTEN")):
        if size := counters[f"BYTES_{done}"]:
            yield effect, "bytes", size
            yield effect, "extent", counters.get(f"MAX_BYTE_{done}", -1) + 1
            yield effect, "busy", counters[f"F_{effect.upper()}_TIME"]
            first = counters[f"F_{effect.upper()}_START_TIMESTAMP"]
            yield effect, "first", first
            yield effect, "last", max(first, counters[f"F_{effect.upper()}_END_TIMESTAMP"])
    if sum(counters[name] for name in CALLS[module]["open"]):
        yield "open", "busy", counters["F_META_TIME"]


def read_with_pydarshan(path):
    from darshan.backend import cffi_backend as darshan

    log = darshan.log_open(path)
    ranks = darshan.log_get_job(log)["nprocs"]
    command = darshan.log_get_exe(log).rstrip()
    files = darshan.log_get_name_records(log)
    totals, segments = [], []
    for module in CALLS:
        layer = module.lower().replace("-", "")
        while record := darshan.log_get_generic_record(log, module, dtype="dict"):
            both = record["counters"] | record["fcounters"]
            counters = {name.split("_", 1)[1]: value.item() for name, value in both.items()}
            where = [layer, record["rank"] if ranks > 1 else 0, files[record["id"]]]
            totals += [[*where, *figure] for figure in figures_of_record(module, counters)]
    for layer in ("posix", "mpiio"):
        while record := darshan.log_get_dxt_record(log, f"DXT_{layer.upper()}"):
            where = [layer, record["rank"], record["hostname"], files[record["id"]]]
            segments += [
                [*where, effect, *segment.values()]
                for effect in ("read", "write")
                for segment in record[f"{effect}_segments"]
            ]
    darshan.log_close(log)
    return {"ranks": ranks, "command": command, "totals": totals, "segments": segments}


if __name__ == "__main__":
    json.dump([read_with_pydarshan(path) for path in sys.argv[1:]], sys.stdout)
