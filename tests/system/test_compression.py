"""Compression, from the settings to the stored bytes and back."""

import random

import pytest
from bytes_job import BytesJobs, wave
from job import MIB
from node import BUILD, MODES


@pytest.fixture(name="jobs")
def jobs_fixture(node):
    return BytesJobs(node, BUILD)


@pytest.mark.parametrize("mode", MODES)
def test_versions_with_different_codecs_all_restore(node, jobs, mode):
    size = 2 * MIB + 24
    numbers = wave(size + 24)
    versions = {}
    for version, codec in enumerate(["off", "lz4", "zstd"]):
        versions[version] = numbers[8 * version :][:size]
        jobs.save(version, versions[version], compression=codec, mode=mode)
    stored = jobs.stored_bytes()
    assert stored[0] > size
    assert 0.8 * size > stored[1] > stored[2]
    for version, data in versions.items():
        assert jobs.restore(version, size, compression="off", mode=mode) == data
    node.perdure("verify")


def test_a_version_reuses_chunks_that_another_codec_wrote(jobs):
    first = wave(3 * MIB)
    second = first[: 2 * MIB] + wave(MIB, phase=1)
    jobs.save(1, first, compression="zstd")
    jobs.save(2, second, compression="lz4")
    assert jobs.stored_bytes()[2] < MIB
    assert jobs.restore(2, len(second)) == second


def test_noise_is_stored_as_it_is(node, jobs):
    noise = random.Random(1).randbytes(MIB)
    jobs.save(1, noise, compression="zstd")
    assert any(noise in pack.read_bytes() for pack in node.store.rglob("*.pack"))


def test_auto_compresses_for_a_slow_tier(jobs):
    data = b"".join(b"%15d\n" % (at // 64) for at in range(2 * MIB // 16))
    jobs.save(1, data, persistent_bandwidth="1MB/s")
    assert jobs.stored_bytes()[1] < len(data) / 4
    assert jobs.restore(1, len(data)) == data
