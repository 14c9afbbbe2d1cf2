"""Users' modules, from the settings to the stored bytes and back."""

import json
import re
import shutil
from pathlib import Path

import pytest
from bytes_job import BytesJobs
from job import CHUNK, MIB
from launcher import MPIEXEC
from node import BIN, BUILD, MODES

ENCRYPT = BUILD / "lib" / "perdure-encrypt.so"
SCRIPTED = BUILD / "tests" / "scripted-module.so"
ROOT = Path(__file__).parents[2]

PHRASE = b"plain to see"
TEXT = b"".join(b"%12s %6d\n" % (PHRASE, line) for line in range(120_000))


@pytest.fixture(name="jobs")
def jobs_fixture(node):
    return BytesJobs(node, BUILD)


def module(name, path, **options):
    return {f"module_{name}_{key}": value for key, value in (options | {"path": path}).items()}


def encrypted(node, name="cipher", digit="1", **options):
    if not ENCRYPT.exists():
        pytest.skip("built without OpenSSL 3")
    key_file = node.private / f"hush-{digit}"
    key_file.write_text(digit * 64 + "\n")
    return module(name, ENCRYPT, key_file=key_file, **options)


def everything_stored(node):
    paths = [*node.store.rglob("*"), *node.disk.glob("flash/**/*")]
    return b"".join(path.read_bytes() for path in paths if path.is_file())


@pytest.mark.parametrize("mode", MODES)
def test_an_encrypted_checkpoint_restores_with_its_key_alone(node, jobs, mode):
    jobs.save(1, TEXT, mode=mode, compression="off", **encrypted(node))
    for secret in (PHRASE, b"hush", b"1" * 64):
        assert secret not in everything_stored(node)
    assert jobs.restore(1, len(TEXT), mode=mode, **encrypted(node, "renamed")) == TEXT

    without = jobs.fail_to_restore(-1, len(TEXT), mode=mode)
    assert 'needs the module "aes-256-gcm:' in without
    assert "[module.NAME]" in without
    other_key = jobs.fail_to_restore(-1, len(TEXT), mode=mode, **encrypted(node, digit="2"))
    assert "[module.cipher] is" in other_key
    assert "hush" not in other_key


def test_the_command_looks_after_a_store_without_its_module(node, jobs):
    changed = TEXT[:-1] + b"!"
    jobs.save(1, TEXT, **encrypted(node))
    jobs.save(2, changed, **encrypted(node))
    assert jobs.stored_bytes()[2] < MIB
    node.perdure("verify", **encrypted(node))
    node.perdure("show", "state")
    node.perdure("prune", "--keep", 1, **encrypted(node))
    assert jobs.restore(2, len(TEXT), **encrypted(node)) == changed

    pack = max(node.store.rglob("*.pack"), key=lambda path: path.stat().st_size)
    data = bytearray(pack.read_bytes())
    data[len(data) // 2] ^= 1
    pack.write_bytes(data)
    node.perdure("verify", expect=1, **encrypted(node))


@pytest.mark.parametrize("placement", ["fastest", "wait"])
def test_what_overflows_staging_is_encrypted_and_observed_too(node, jobs, placement):
    log, flash = node.private / "observed", node.disk / "flash"
    data = b"".join(b"%d" % part + TEXT for part in range(4))
    settings = encrypted(node) | module("watch", SCRIPTED, log=log)
    settings |= {"SCRIPTED_MODULE_TABLE": "observer", "tier_flash_path": flash}
    jobs.save(1, data, staging_size="3M", placement=placement, compression="off", **settings)
    assert PHRASE not in everything_stored(node)
    offsets = {int(line.split()[-3]) for line in log.read_text().splitlines()}
    assert offsets == set(range(0, len(data), CHUNK))
    assert jobs.restore(1, len(data), **settings) == data


def test_transforms_come_after_compression(node, jobs):
    both = encrypted(node) | module("scripted", SCRIPTED, key=5)
    jobs.save(1, TEXT, compression="zstd", **both)
    assert jobs.stored_bytes()[1] < len(TEXT) / 4
    assert jobs.restore(1, len(TEXT), **both) == TEXT


def test_a_new_key_shares_no_chunks_with_older_versions(node, jobs):
    jobs.save(1, TEXT)
    jobs.save(2, TEXT, **encrypted(node))
    new_key = encrypted(node, digit="2")
    both = new_key | encrypted(node, "old", restore_only="true")
    jobs.save(3, TEXT, **both)
    assert min(jobs.stored_bytes().values()) > len(TEXT)
    for version, settings in [(1, both), (2, both), (3, new_key)]:
        assert jobs.restore(version, len(TEXT), **settings) == TEXT


@pytest.mark.parametrize("mode", MODES)
def test_an_observer_sees_every_raw_chunk_and_is_not_needed_to_restore(node, jobs, mode):
    log = node.private / "observed"
    watcher = module("watch", SCRIPTED, log=log) | {"SCRIPTED_MODULE_TABLE": "observer"}
    data = TEXT[:MIB] + bytes(MIB) + b"end"
    for version in (1, 2):
        jobs.save(version, data, mode=mode, compression="lz4", **watcher)
    assert set(log.read_text().splitlines()) == {
        f"state {version} 0/1 bytes 6 1 {len(data)} {start} {len(chunk)} {sum(chunk)}"
        for version in (1, 2)
        for start in range(0, len(data), CHUNK)
        for chunk in [data[start : start + CHUNK]]
    }
    assert jobs.restore(2, len(data), mode=mode) == data


@pytest.mark.parametrize("mode", MODES)
def test_a_faulty_module_fails_the_checkpoint_and_stores_nothing(node, jobs, mode):
    for fault, reason in [("lossy", "does not decode"), ("create", "as scripted <secret>")]:
        faulty = module("mine", SCRIPTED, fault=fault, secret="hush-hush")
        message = jobs.fail_to_save(1, TEXT, mode=mode, **faulty)
        assert "the module mine" in message
        assert reason in message
        node.wait_for_daemons()
        assert node.versions("durable") == []
        assert b"hush" not in everything_stored(node)


def test_a_module_that_decodes_wrongly_never_gives_wrong_bytes(jobs):
    jobs.save(1, TEXT, **module("mine", SCRIPTED))
    message = jobs.fail_to_restore(1, len(TEXT), **module("mine", SCRIPTED, fault="misread"))
    assert "module scripted" in message


def test_the_manuals_module_builds_and_runs_on_several_ranks(node):
    if shutil.which("cc") is None:
        pytest.skip("there is no C compiler")
    source, library = node.private / "no_nan.c", node.private / "no-nan.so"
    source.write_text(re.search(r"```c\n(.*?)```", (ROOT / "docs/modules.md").read_text(), re.S)[1])
    node.run("cc", "-std=c99", "-shared", "-fPIC", f"-I{ROOT}/include", source, "-o", library)
    heat = [BIN / "perdure-heat", "--size", 64, "--steps", 2, "--every", 1]
    node.run(MPIEXEC, "-n", 2, *heat, modules=library)
    assert node.versions("durable") != []


def test_doctor_says_whether_modules_load_and_hides_their_options(node):
    settings = encrypted(node) | module("gone", "/absent.so", token="hush")
    assert "hush" not in node.perdure("doctor", expect=1, **settings).stdout
    report = json.loads(node.perdure("doctor", "--json", expect=1, **settings).stdout)
    cipher, gone = report["modules"]
    assert cipher["transform"].startswith("aes-256-gcm:")
    assert (cipher["loads"], gone["loads"]) == (True, False)
    (problem,) = report["problems"]
    assert "/absent.so" in problem


@pytest.mark.parametrize("key", ["", "1" * 62, "1" * 66, "x" * 64])
def test_the_example_refuses_a_bad_key(node, key):
    settings = encrypted(node)
    settings["module_cipher_key_file"].write_text(key)
    assert "64 hexadecimal digits" in node.perdure("doctor", expect=1, **settings).stdout
