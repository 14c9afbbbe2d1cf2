"""`perdure fingerprint`, and what the other commands do with fingerprints."""

import json

import h5py
import numpy as np
import pytest
from cli_support import flip_byte, snapshot
from node import BIN
from prints_support import as_json, print_files, printed, run_wave


def outcomes(report, key="versions"):
    return {row["version"]: row["outcome"] for row in report[key]}


def fingerprint(node, *words, **options):
    return node.run(BIN / "perdure", "fingerprint", *words, **options)


@pytest.fixture(name="pruned")
def pruned_fixture(node):
    """Versions 1 to 3, of which the first has only fingerprints."""
    run_wave(node, 1, 2, 3, fingerprint_atol=1e-6, max_versions=2)
    return node


def test_ls_and_show_tell_of_them(pruned):
    assert "wave has fingerprints of 3 versions (1 to 3), 1 without data\n" in (
        pruned.perdure("ls").stdout
    )
    size = print_files(pruned.store, 3)[0].stat().st_size
    facts = as_json(pruned, "show", "wave")["fingerprints"]
    assert facts == {"atol": 1e-6, "rtol": 0, "bytes": size}
    assert "only the fingerprints" in pruned.perdure("show", "wave@1", expect=2).stderr


def test_prune_keeps_them_unless_told(pruned):
    pruned.perdure("pin", "wave@2")
    run_wave(pruned, 4, 5, fingerprint_atol=1e-6)
    pruned.perdure("prune", "--keep", 2)
    assert printed(pruned) == [1, 2, 3, 4, 5]
    before = snapshot(pruned.store)
    planned = as_json(pruned, "prune", "--keep", 1, "--fingerprints", "--dry-run")
    assert snapshot(pruned.store) == before
    done = as_json(pruned, "prune", "--keep", 1, "--fingerprints")
    assert done["removed_fingerprints"] == planned["removed_fingerprints"]
    assert printed(pruned) == pruned.versions() == [2, 5]


def test_rm_removes_them_with_or_without_data(pruned):
    pruned.perdure("rm", "wave@1", "--dry-run")
    assert printed(pruned) == [1, 2, 3]
    assert as_json(pruned, "rm", "wave@1")["freed_bytes"] > 0
    pruned.perdure("rm", "wave@3")
    assert printed(pruned) == [2]
    pruned.perdure("rm", "wave")
    assert not (pruned.store / "wave.series").exists()


def test_verify_finds_damage_that_the_command_mends(pruned):
    for version in (1, 3):
        flip_byte(print_files(pruned.store, version)[0])
    problems = as_json(pruned, "verify", expect=1)["fingerprints"]["problems"]
    assert [problem["version"] for problem in problems] == [1, 3]
    assert "fingerprints are damaged" in pruned.perdure("verify", "wave@1", expect=1).stdout
    pruned.perdure("verify", "wave@2")
    assert outcomes(as_json(pruned, "fingerprint", "--atol", 1e-6)) == {2: "present", 3: "replaced"}
    pruned.perdure("rm", "wave@1")
    pruned.perdure("verify")


def test_copy_carries_them_and_mends_its_copies(pruned):
    there = pruned.disk / "there"
    pruned.perdure("copy", "--newest", there)
    assert printed(pruned, persistent=there) == [3]
    flip_byte(print_files(there, 3)[0])
    flip_byte(print_files(pruned.store, 2)[0])
    report = as_json(pruned, "copy", there, expect=1)
    assert outcomes(report, "fingerprints") == {1: "copied", 2: "damaged", 3: "repaired"}
    assert pruned.versions(persistent=there) == [2, 3]
    pruned.perdure("verify", persistent=there)


def test_copies_follow_their_write_to_another_generation(pruned):
    there = pruned.disk / "there"
    run_wave(pruned, 8, persistent=there)
    run_wave(pruned, 9, persistent=there)
    pruned.perdure("copy", there, "--supersede")
    rows = as_json(pruned, "ls", persistent=there)["fingerprints"]
    assert [(row["write"][:3], row["has_data"]) for row in rows] == [
        ("g3-", False),
        ("g3-", True),
        ("g3-", True),
    ]
    pruned.perdure("verify", persistent=there)


def test_a_store_gets_them_where_they_are_missing_or_of_another_kind(node):
    run_wave(node, 1, 2, elements="bytes")
    for words, expected in [
        (["wave@2", "--atol", 0], {2: "taken"}),
        (["--atol", 0], {1: "taken", 2: "present"}),
        (["@1", "--rtol", 1e-3], {1: "replaced"}),
        (["@1", "--rtol", 1e-3, "--dtype", "f64"], {1: "replaced"}),
        (["@1", "--rtol", 1e-3], {1: "present"}),
    ]:
        assert outcomes(as_json(node, "fingerprint", *words)) == expected
    assert as_json(node, "show", "wave@1")["fingerprints"]["bytes"] > 30_000


def test_new_ones_replace_the_files_of_every_rank(node):
    node.write(1, ranks=2, mode="thread", fingerprint_atol=0)
    node.perdure("fingerprint", "--atol", 1)
    assert [file.name for file in print_files(node.store)] == ["0-1.prints"]
    node.perdure("verify")


def diff(node, *words, **options):
    done = node.run(BIN / "perdure", "diff", *words, "--quick", "--json", **options)
    return json.loads(done.stdout)


def test_a_file_stands_in_for_its_store(node):
    run_wave(node, 1, 2)
    run_wave(node, "1+1e-8", "2+1e-3", persistent="other")
    before = snapshot(node.store)
    node.perdure("fingerprint", "--atol", 1e-6, "-o", "wave.prints")
    assert snapshot(node.store) == before
    node.perdure("rm", "wave")
    assert diff(node, "wave.prints", "other", "--atol", 1e-6, expect=1)["first_version"] == 2


def test_a_file_leads_back_to_its_raw_bytes_also_after_a_move(node):
    (node.disk / "run" / "out").mkdir(parents=True)
    values = np.linspace(0, 1, 1000)
    values.astype(">f8").tofile(node.disk / "run" / "u.bin")
    np.save(node.disk / "near.npy", values + 0.999e-6)
    fingerprint(node, "run/u.bin", "--dtype", "float64be", "--atol", 1e-6, "-o", "run/out/u.prints")
    (node.disk / "run").rename(node.disk / "moved")
    words = ["moved/out/u.prints", "near.npy", "--atol", 1e-6]
    assert diff(node, *words)["verdict"] == "same"
    (node.disk / "moved" / "u.bin").unlink()
    assert diff(node, *words, expect=3)["verdict"] == "undecided"


def test_arrays_that_are_not_numbers_are_named(node):
    with h5py.File(node.disk / "run.h5", "w") as file:
        file["fields/u"] = np.ones(100)
        file["fields/v"] = np.ones(10)
        file["title"] = "melt"
    done = fingerprint(node, "run.h5", "--atol", 0, "-o", "all", "--json")
    assert "no fingerprints of title" in done.stderr
    assert json.loads(done.stdout)["foreign"] == ["title"]
    done = fingerprint(node, "run.h5", "--atol", 0, "--region", "*/u", "-o", "all", "--json")
    assert (json.loads(done.stdout)["bytes"], done.stderr) == (800, "")


def test_a_mistake_is_refused_and_changes_nothing(node):
    run_wave(node, 1)
    np.save(node.disk / "u.npy", np.ones(3))
    fingerprint(node, "u.npy", "--atol", 0, "-o", "u.prints")
    before = snapshot(node.disk)
    for words, says in [
        (["u.npy", "-o", "new"], "give --atol or --rtol"),
        (["u.npy", "--atol", "nan", "-o", "new"], "finite"),
        (["u.npy", "--atol", 0], "give -o FILE"),
        (["u.npy", "--atol", 0, "-o", "u.npy"], "is not a file of fingerprints"),
        (["u.npy", "--atol", 0, "-o", node.store], "is not a file of fingerprints"),
        (["u.npy", "--atol", 0, "-o", "absent/new"], "absent/new"),
        (["u.npy", "--atol", 0, "--region", "v", "-o", "u.prints"], "fits no region"),
        (["u.prints", "--atol", 0, "-o", "new"], "already"),
        ([node.store, "--atol", 0, "--region", "u"], "needs -o"),
        ([node.store, "wave@7", "--atol", 0], "no such version"),
    ]:
        assert says in fingerprint(node, *words, expect=2).stderr
    assert snapshot(node.disk) == before
