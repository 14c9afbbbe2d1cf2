"""What the soak's jobs must restore, and what counts as growth. It asks Perdure nothing."""

import hashlib
import statistics

from job import KIB

REGION_SIZES = [520 * KIB, 48 * KIB, 16 * KIB, 4 * KIB]
LEAST_SAMPLES = 40


class BrokenPromiseError(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise BrokenPromiseError(complaint)


class Memory:
    """The ranks' regions. They are files that the ranks map, so their bytes are seen from here."""

    def __init__(self, folder, ranks, chance):
        self._chance = chance
        self._digests = {}
        self._regions = {}
        self.paths = [[] for _ in range(ranks)]
        for rank, paths in enumerate(self.paths):
            (folder / str(rank)).mkdir(parents=True)
            for number, size in enumerate(REGION_SIZES):
                paths.append(folder / str(rank) / f"region{number}")
                self._regions[paths[-1]] = bytearray(chance.randbytes(size))
                paths[-1].write_bytes(bytes(size))

    def advance(self, version):
        """Changes a few chunks, so that most are reused, and some compress."""
        for path, region in self._regions.items():
            if self._chance.random() < 0.3:
                at = self._chance.randrange(len(region) - 4 * KIB + 1)
                period = self._chance.choice([1, 64, 4 * KIB])
                region[at : at + 4 * KIB] = self._chance.randbytes(period) * (4 * KIB // period)
            self._overwrite(path, region)
        self._digests[version] = self._digest()

    def scramble(self):
        for path, region in self._regions.items():
            self._overwrite(path, b"\xa5" * len(region))

    def check(self, version):
        require(self._digests.get(version) == self._digest(), f"version {version} came back wrong")

    def check_untouched(self):
        touched = [path for path in self._regions if path.read_bytes().strip(b"\xa5")]
        require(not touched, f"a restore that gave no version wrote to {touched}")

    def _digest(self):
        return hashlib.sha256(b"".join(path.read_bytes() for path in self._regions)).digest()

    @staticmethod
    def _overwrite(path, data):
        with path.open("r+b") as file:
            file.write(data)


def windows(samples):
    """The second quarter, since the first warms up, and the last."""
    quarter = len(samples) // 4
    return samples[quarter : 2 * quarter], samples[-quarter:]


def has_grown(samples, slack):
    """Whether what is usual late in the run is above anything that was seen early."""
    early, late = windows(samples)
    return statistics.median(late) > max(early) + slack
