"""`perdure import`, and restarts from VeloC's files that take a whole process to show."""

import hashlib
import itertools
import json
import os
import random
import shutil
import struct
import sys
from pathlib import Path

import native_reader
import pytest
import veloc_reader
from bytes_job import BytesJobs
from cli_support import flip_byte, snapshot
from job import MIB
from node import BIN, BUILD


def regions_of(version, rank):
    noise = random.Random(f"{version} {rank}")
    return {-1: noise.randbytes(4), 0: b"", 5: noise.randbytes(3000 + rank)}


def encode(regions):
    entries = b"".join(struct.pack("<iQ", key, len(data)) for key, data in regions.items())
    return struct.pack("<Q", len(regions)) + entries + b"".join(regions.values())


def index_of(*starts):
    return struct.pack(f"<{len(starts) + 1}q", len(starts), *starts)


class Switch:
    """A folder of VeloC's files, and the node's store."""

    def __init__(self, node):
        self.node = node
        self.folder = node.disk / "veloc files"
        self.meta = self.folder / "meta"
        self.meta.mkdir(parents=True)

    def plain(self, version, ids=(0, 1), name="t"):
        for rank in ids:
            path = self.folder / f"{name}-{rank}-{version}.dat"
            path.write_bytes(encode(regions_of(version, rank)))

    def aggregated(self, version, ranks=2, stale=b""):
        """Returns where each rank starts."""
        shards = [encode(regions_of(version, rank)) + stale for rank in range(ranks)]
        starts = [0, *itertools.accumulate(map(len, shards[:-1]))]
        (self.folder / f"t-agg-{version}.dat").write_bytes(b"".join(shards))
        (self.meta / f"t-agg-{version}.dat").write_bytes(index_of(*starts))
        return starts

    def checksums(self, version, ids=(0, 1), kind="sha256", suffix="chksum", stale=b""):
        for rank in ids:
            digest = hashlib.new(kind, encode(regions_of(version, rank)) + stale).digest()
            (self.meta / f"t-{rank}-{version}.dat.{suffix}").write_bytes(digest)

    def run(self, *words, source=None, expect=0):
        command = [BIN / "perdure", "import", source or self.folder, self.node.store, *words]
        return self.node.run(*command, expect=expect)

    def report(self, *words, **options):
        return json.loads(self.run(*words, "--json", **options).stdout)

    def outcomes(self, *words, **options):
        return {
            row["version"]: row["outcome"] for row in self.report(*words, **options)["versions"]
        }

    def listed(self):
        rows = json.loads(self.node.perdure("ls", "--json").stdout)["versions"]
        return [(row["name"], row["version"], row["ranks"]) for row in rows]

    def restart(self, rank, version, regions=None, name="t", **settings):
        """Asserts what that id restarts from, and returns the warnings."""
        regions = regions or regions_of(version, rank)
        library = BUILD / "lib" / "libveloc-client.so"
        command = [sys.executable, veloc_reader.__file__, library, rank, name, *regions]
        done = self.node.run(*command, mode="sync", **settings)
        digests = [hashlib.sha256(data).hexdigest() for data in regions.values()]
        assert done.stdout.split() == [str(version), *digests]
        return done.stderr


@pytest.fixture(name="switch")
def switch_fixture(node):
    return Switch(node)


@pytest.mark.parametrize(("form", "checked"), [("plain", False), ("aggregated", True)])
def test_files_that_veloc_wrote_are_imported_and_restart_where_they_are(
    node, switch, form, checked
):
    if "PERDURE_TEST_DATA" not in os.environ:
        pytest.skip("PERDURE_TEST_DATA is not set")
    sample = Path(os.environ["PERDURE_TEST_DATA"], "veloc", form)
    (row,) = switch.report(source=sample)["versions"]
    assert (row["name"], row["version"], row["ranks"], row["checked"]) == ("t", 3, 2, checked)
    regions = {-1: struct.pack("i", 7), 5: struct.pack("ii", 7, 7)}
    assert switch.restart(1, 3, regions) == ""

    own = shutil.copytree(sample, node.disk / "own", copy_function=shutil.copyfile)
    for folder in (own, *own.glob("meta")):
        folder.chmod(0o755)
    assert ("unchecked" in switch.restart(1, 3, regions, persistent=own)) != checked


def test_versions_are_imported_in_order_once_and_their_files_left_alone(node, switch):
    for version in (9, 10):
        switch.plain(version)
    (switch.folder / "t-0-10 (1).dat").write_bytes(b"")
    before = snapshot(switch.folder)
    assert switch.outcomes("--dry-run") == {9: "imported", 10: "imported"}
    assert not node.store.exists()
    printed = switch.run(source=switch.folder / "t-1-10.dat").stdout
    assert "t@10: imported (2 ranks" in printed
    assert "unchecked" in printed
    assert "t-0-10 (1).dat" in printed
    assert switch.outcomes() == {9: "imported", 10: "present"}
    assert switch.outcomes("--quick") == {9: "present", 10: "present"}
    assert switch.listed() == [("t", 9, 2), ("t", 10, 2)]
    node.perdure("verify")
    assert switch.restart(0, 10) == ""
    assert snapshot(switch.folder) == before


def test_a_version_that_veloc_wrote_again_replaces_its_import_only_on_request(switch):
    switch.plain(1, [0])
    switch.run()
    (switch.folder / "t-0-1.dat").write_bytes(encode({3: b"other"}))
    assert "--supersede" in switch.run(expect=2).stderr
    switch.restart(0, 1)
    assert switch.outcomes("--supersede") == {1: "imported"}
    assert switch.outcomes() == {1: "present"}
    switch.restart(0, 1, {3: b"other"})


def test_the_fingerprints_of_a_pruned_import_do_not_stand_for_the_next(node, switch):
    for version in (1, 2):
        switch.plain(version, [0])
    switch.run()
    node.perdure("fingerprint", "--atol", 0)
    before = shutil.copytree(node.store, node.disk / "before")
    node.perdure("prune", "--keep", 1)
    (switch.folder / "t-0-1.dat").write_bytes(encode(regions_of(7, 0)))
    assert switch.outcomes() == {1: "imported", 2: "present"}
    assert switch.outcomes() == {1: "present", 2: "present"}
    node.run(BIN / "perdure", "diff", node.store, before, "@1", expect=1)


def test_the_native_api_restores_an_import_into_a_typed_array_of_its_size(node, switch):
    switch.plain(50, [0])
    switch.run()
    command = [sys.executable, native_reader.__file__, BUILD / "lib" / "libperdure.so", "t", 5]
    done = node.run(*command, 750, mode="sync")
    assert done.stdout.split() == ["50", hashlib.sha256(regions_of(50, 0)[5]).hexdigest()]
    assert done.stderr == ""
    assert "stored as" in node.run(*command, 751, mode="sync", expect=1).stderr


def test_a_jobs_own_versions_stay_the_newest(node, switch):
    jobs = BytesJobs(node, BUILD)
    for version in (2, 50):
        switch.plain(version, [0], name="state")
    jobs.save(2, b"the job's")
    report = switch.report()
    assert [row["outcome"] for row in report["versions"]] == ["skipped", "imported"]
    assert "stays the newest" in report["notes"][0]
    assert jobs.restore(-1, 9) == b"the job's"


@pytest.mark.parametrize(
    ("kind", "suffix"), [("sha256", "chksum"), ("md5", "md5"), ("sha256", "md5")]
)
def test_checksums_are_verified_with_or_without_stale_bytes(node, switch, kind, suffix):
    for version in (1, 2, 3):
        switch.plain(version)
        switch.checksums(version, kind=kind, suffix=suffix)
    for version in (1, 2):
        with (switch.folder / f"t-1-{version}.dat").open("ab") as file:
            file.write(b"stale")
    switch.checksums(2, [1], kind, suffix, stale=b"stale")
    flip_byte(switch.folder / "t-1-3.dat")
    meta = switch.meta.rename(node.disk / "elsewhere")
    rows = switch.report("--meta", meta, expect=1)["versions"]
    assert [row["checked"] for row in rows] == [True, True, None]
    assert "fails its checksum" in rows[2]["message"]
    assert switch.listed() == [("t", 1, 2), ("t", 2, 2)]
    switch.restart(1, 2)


def test_truncated_and_absurd_files_are_reported_and_the_rest_imported(switch):
    sound = encode(regions_of(0, 0))
    contents = [
        *(sound[:size] for size in (0, 7, 8, 30, len(sound) - 1)),
        bytes(100),
        b"\xff" * 100,
        struct.pack("<Q", 2**62) + sound[8:],
        struct.pack("<QiQiQ", 2, 1, 2**64 - 1, 2, 9) + bytes(99),
        struct.pack("<QiQiQ", 2, 1, 1, 1, 1) + bytes(99),
        struct.pack(">QiQ", 1, 1, 4) + bytes(4),
        struct.pack("<Q", 2**32),
    ]
    for version, data in enumerate(contents, 1):
        (switch.folder / f"t-0-{version}.dat").write_bytes(data)
    os.truncate(switch.folder / f"t-0-{len(contents)}.dat", 2**36)
    os.mkfifo(switch.folder / "t-0-20.dat")
    (switch.folder / "t-0-21.dat").mkdir()
    (switch.folder / "t-0-22.dat").symlink_to("nowhere")
    for version in (0, 23):
        switch.plain(version, [0])
    (switch.meta / "t-0-23.dat.chksum").write_bytes(b"")
    outcomes = switch.outcomes(expect=1)
    assert outcomes.pop(0) == "imported"
    assert list(outcomes.values()) == ["damaged"] * (len(contents) + 4)


def test_a_version_that_lacks_ranks_never_passes_for_a_smaller_jobs(switch):
    switch.plain(1, [0, 1, 2])
    switch.plain(2, [0, 1])
    assert "only 2 of 3 ranks" in switch.run(expect=1).stderr
    assert switch.outcomes("--only", "t@2", expect=1) == {2: "damaged"}
    assert switch.outcomes("--ranks", 4, expect=1) == {1: "damaged", 2: "damaged"}
    assert switch.listed() == [("t", 1, 3)]
    assert switch.outcomes("--ranks", 2, expect=2) == {1: "failed", 2: "imported"}


def test_a_checksum_shows_a_rank_whose_file_has_gone(switch):
    switch.plain(1, [0])
    switch.checksums(1, [0, 1])
    assert "each id from 0 to 1" in switch.run(expect=2).stderr
    assert switch.listed() == []


def test_ids_that_cannot_be_ranks_are_imported_only_as_independent(switch):
    switch.plain(1, [3, 8])
    switch.plain(2, [8])
    assert "--independent" in switch.run(expect=2).stderr
    switch.run("--independent")
    assert switch.listed() == [("t:3", 1, 1), ("t:8", 1, 1), ("t:8", 2, 1)]
    switch.restart(3, 1)
    switch.restart(8, 2)


def test_an_aggregated_file_is_split_by_its_index_or_else_by_its_headers(switch):
    switch.aggregated(1, 3, stale=b"stale")
    indexes = {2: None, 3: b"", 4: index_of(0, 5, 9), 5: index_of(0, -1, 2**62), 6: index_of(0)}
    for version, index in indexes.items():
        switch.aggregated(version, 3)
        switch.checksums(version, range(3))
        path = switch.meta / f"t-agg-{version}.dat"
        path.unlink() if index is None else path.write_bytes(index)
    report = switch.report()
    assert sum("doesn't fit" in note for note in report["notes"]) == 4
    assert switch.listed() == [("t", version, 3) for version in range(1, 7)]
    switch.restart(2, 6)


def test_an_aggregated_file_that_lacks_ranks_or_contradicts_its_index_is_damaged(switch):
    switch.aggregated(1, 3)
    for version, beyond in [(2, 0), (3, 0), (4, 100), (5, 100)]:
        starts = switch.aggregated(version, 3)
        os.truncate(switch.folder / f"t-agg-{version}.dat", starts[2] + beyond)
    for version in (3, 5):
        (switch.meta / f"t-agg-{version}.dat").unlink()
    starts = switch.aggregated(6, 4)
    (switch.meta / "t-agg-6.dat").write_bytes(index_of(*starts[:2]))
    assert switch.outcomes(expect=1) == {1: "imported"} | dict.fromkeys(range(2, 7), "damaged")
    assert switch.outcomes("--only", "t@6", "--ranks", 4) == {6: "imported"}


def test_a_link_is_a_routed_file_unless_it_leads_to_one_of_velocs_own(node, switch):
    data = random.Random(1).randbytes(3 * MIB + 5)
    (node.disk / "out.h5").write_bytes(data)
    for version in (1, 2):
        (switch.folder / f"f-0-{version}.dat").symlink_to(node.disk / "out.h5")
    (node.disk / "t-0-3.dat").write_bytes(encode(regions_of(3, 0)))
    (switch.folder / "t-0-3.dat").symlink_to("../t-0-3.dat")
    assert switch.outcomes(expect=1) == {1: "damaged", 2: "imported", 3: "imported"}
    (node.disk / "out.h5").unlink()
    switch.restart(0, 2, {"file": data}, name="f")
    switch.restart(0, 3)


def test_a_name_that_a_store_cannot_take_is_imported_under_another(switch):
    for name in ("a-1.b_-agg", "my run@é"):
        switch.plain(1, name=name)
    assert "--only 'my run@é' --as NAME" in switch.run(expect=2).stderr
    switch.run("--only", "my run@é", "--as", "run")
    assert switch.listed() == [("a-1.b_-agg", 1, 2), ("run", 1, 2)]


def test_velocs_settings_file_says_where_the_files_are_and_in_which_form(node, switch):
    switch.aggregated(1, 3)
    switch.plain(1, [0])
    meta = switch.meta.rename(node.disk / "elsewhere")
    settings = node.disk / "veloc.cfg"
    settings.write_text(f"persistent = {switch.folder}\nmeta = {meta}\naggregated = true\n")
    del node.settings["persistent"]
    (row,) = switch.report(source=settings)["versions"]
    assert row["ranks"] == 3


def test_a_large_file_is_streamed(node, switch):
    size = 1024 * MIB + 5
    with (switch.folder / "t-0-1.dat").open("wb") as file:
        file.write(struct.pack("<QiQiQ", 2, 0, size, 1, 4))
        file.seek(size, os.SEEK_CUR)
        file.write(b"last")
    importer = node.spawn([BIN / "perdure", "import", switch.folder, node.store])
    _, status, usage = os.wait4(importer.pid, 0)
    assert status == 0
    assert usage.ru_maxrss * 1024 < size / 2
    switch.restart(0, 1, {1: b"last"})


def test_bad_arguments_are_refused_before_a_store_is_created(node, switch):
    assert "has no files named" in switch.run(expect=2).stderr
    switch.plain(1)
    switch.plain(1, name="u")
    for words, says in [
        (["--meta", "absent"], "not a folder"),
        (["--only", "t@2"], "no version 2 of t"),
        (["--as", "x"], "choose one"),
        (["--as", "a/b"], "can't name"),
        (["--ranks", 0], "from 1"),
        (["--ranks", 2, "--independent"], "either"),
    ]:
        assert says in switch.run(*words, expect=2).stderr
    assert "no such file" in switch.run(source="absent", expect=2).stderr
    assert not node.store.exists()


def test_a_store_among_velocs_files_never_touches_them(node, switch):
    node.store = node.settings["persistent"] = switch.folder
    switch.plain(1)
    before = snapshot(switch.folder)
    switch.run()
    switch.plain(2)
    assert "unchecked" in switch.restart(1, 2)
    switch.run()
    node.perdure("prune", "--keep", 1)
    node.perdure("rm", "t")
    assert before.items() <= snapshot(switch.folder).items()
    switch.restart(1, 2)


def test_a_job_restarts_from_velocs_files_in_a_read_only_folder(switch, mounts):
    switch.plain(1)
    switch.checksums(1)
    mounts.bind(switch.folder)
    mounts.set_read_only(switch.folder)
    assert switch.restart(1, 1, persistent=switch.folder) == ""
