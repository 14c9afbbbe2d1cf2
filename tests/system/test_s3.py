"""Jobs and verbs with a bucket as the persistent tier."""

import json
import shutil
import uuid

import processes
import pytest
import s3_servers
from job import MIB, Restored
from node import BIN, BUILD, MODES, SCRIPTED_JOB, VELOC_JOB
from s3_signing import KEY_ID, SECRET

PLUGIN = BUILD / "lib" / "perdure" / "libperdure-s3.so"
IN_PARTS = 17 * MIB

pytestmark = pytest.mark.skipif(not PLUGIN.exists(), reason="built without libcurl or OpenSSL")


def lead_to(node, running):
    """Nothing of this machine's own AWS settings or proxies gets through."""
    others = [n for n in node._environment if n.startswith("AWS_") or n.upper().endswith("_PROXY")]
    for name in others:
        del node._environment[name]
    node.settings |= running.variables | {
        "HOME": node.private,
        "compression": "off",  # So that a large state goes in parts.
        "persistent": f"s3://bucket/the store/{uuid.uuid4().hex}",
    }
    return running.server


@pytest.fixture(name="running_seaweedfs", scope="module")
def running_seaweedfs_fixture():
    try:
        with s3_servers.seaweedfs() as running:
            yield running
    except s3_servers.MissingError as missing:
        pytest.skip(str(missing))


@pytest.fixture(name="seaweedfs")
def seaweedfs_fixture(node, running_seaweedfs):
    return lead_to(node, running_seaweedfs)


@pytest.fixture(name="mock")
def mock_fixture(node):
    with s3_servers.mock() as running:
        node.settings["AWS_MAX_ATTEMPTS"] = 2
        yield lead_to(node, running)
        node.end_processes()


def lose_node(node):
    node.end_processes()
    shutil.rmtree(node.staging)
    node.staging.mkdir()


def status_of(node, expect=0):
    (series,) = json.loads(node.perdure("status", "--json", expect=expect).stdout)["series"]
    return series


@pytest.mark.parametrize("mode", MODES)
def test_ranks_restart_from_the_bucket_alone_and_old_versions_go(node, seaweedfs, mode):
    options = {"ranks": 2, "size": IN_PARTS, "mode": mode, "max_versions": 2}
    job = node.open(**options)
    assert job.restore() is None
    for version in (1, 2, 3):
        job.checkpoint(version)
        assert job.ask("wait") == "durable"
    job.close_silently()
    lose_node(node)
    assert node.versions("durable") == [2, 3]
    assert node.restore(**options) == Restored(3)
    assert {path.name for path in node.disk.iterdir()} == {"private"}


def test_the_verbs_work_on_a_bucket(node, seaweedfs):
    node.write(1, 2, 3, 4)
    assert "state" in node.perdure("show", "state@2").stdout
    node.perdure("verify")
    node.perdure("status", "--max-age", "1h")
    node.perdure("pin", "state@1")
    node.perdure("prune", "--keep", 2)
    node.perdure("rm", "state@3")
    assert node.versions() == [1, 4]
    node.perdure("unpin", "state@1")
    node.perdure("rm", "state")
    assert node.versions() == []
    failure = node.perdure("ls", persistent="s3://bucket/other.ini", expect=2)
    assert "s3://bucket/other.ini is not a Perdure store" in failure.stderr


def test_flush_saves_what_a_dead_job_left_in_staging(node, seaweedfs):
    node.strand(1)
    assert node.versions("durable") == []
    node.perdure("flush")
    lose_node(node)
    assert node.restore() == Restored(1)


def test_what_does_not_fit_in_staging_goes_straight_to_the_bucket(node, seaweedfs):
    node.write(1, size=IN_PARTS, staging_size="2MiB")
    lose_node(node)
    assert node.restore(size=IN_PARTS) == Restored(1)


def test_a_named_tier_in_a_bucket_restores_what_the_persistent_tier_lost(node, seaweedfs):
    bucket = {"tier_cloud_path": node.settings["persistent"], "tier_cloud_keep": 2}
    node.settings |= bucket | {"persistent": node.store}
    node.write(1)
    lose_node(node)
    shutil.rmtree(node.store / "state.series")
    assert node.restore() == Restored(1)


def test_a_veloc_program_resumes_from_a_bucket(node, seaweedfs):
    assert node.run(VELOC_JOB).stdout == "0\n"
    lose_node(node)
    assert node.run(VELOC_JOB).stdout == "1\n"


def test_a_missing_bucket_is_an_error_and_is_not_made(node, seaweedfs):
    url = "s3://absent/run"
    assert "has no bucket absent" in node.launch(persistent=url).ask("open 1 8 state")
    assert "has no bucket absent" in node.perdure("ls", persistent=url, expect=2).stderr
    assert seaweedfs.request("HEAD", "/absent")[0] == 404


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("403", "AccessDenied"), ("500", "InternalError"), ("503", "SlowDown"), ("drop", "failed")],
)
def test_a_failed_flush_is_reported_and_loses_nothing(node, mock, fault, cause):
    job = node.open(size=IN_PARTS)
    job.checkpoint(1)
    assert job.ask("wait") == "durable"
    mock.fail("part", fault, 100)
    job.checkpoint(2)
    answer = job.ask("wait")
    assert all(part in answer for part in ("persistent tier", "s3://bucket/", cause, "staging"))
    job.kill()
    node.wait_for_daemons()
    assert node.versions("durable") == [1]

    mock.heal()
    node.perdure("flush")
    lose_node(node)
    assert cause in json.dumps(status_of(node))  # So the log is in the bucket.
    assert node.restore(size=IN_PARTS) == Restored(2)


def test_a_stall_is_named_before_wait_gives_up(node, mock):
    job = node.open(size=IN_PARTS, mode="thread", timeout="8s", AWS_MAX_ATTEMPTS=1)
    mock.fail("part", "stall", 100)
    job.checkpoint(1)
    assert "stalled" in job.ask("wait")


@pytest.mark.parametrize(("operation", "fault"), [("list", "403"), ("get", "403"), ("get", "cut")])
def test_a_bucket_that_cannot_be_read_is_never_no_checkpoint(node, mock, operation, fault):
    node.write(1)
    lose_node(node)
    job = node.open(mode="sync")
    mock.fail(operation, fault, 100)
    assert job.ask("restore").startswith("error")
    mock.heal()
    mock.fail("get", "cut", 1)
    assert job.restore() == Restored(1)


@pytest.mark.parametrize("kept", [0, 1])
def test_a_later_job_aborts_a_dead_ones_upload_and_no_other(node, mock, kept):
    dead = node.open(size=IN_PARTS, mode="thread")
    mock.fail("join", "hang", 1)
    dead.checkpoint(1)
    processes.wait_until(lambda: mock.count("join"), "it has sent its parts")
    live = node.open(size=IN_PARTS, mode="thread")
    mock.fail("join", "hang", 1)
    live.checkpoint(2)
    processes.wait_until(lambda: mock.count("join") == 2, "it has sent its parts")
    dead.kill()
    (abandoned, in_progress) = mock.bucket.open_uploads
    foreign = (abandoned[0].rpartition("/")[0] + "/notes.txt", "1")
    mock.bucket.open_uploads[foreign] = ([], {})

    elsewhere = node.memory / "another node"
    elsewhere.mkdir()
    node.write(3, 4, staging_dir=elsewhere, max_versions=kept, mode="sync")
    assert set(mock.bucket.open_uploads) == {in_progress, foreign}


def test_a_shared_daemon_uses_each_ranks_own_server_and_profile(node, mock):
    first = node.open()
    with s3_servers.mock() as other:
        (node.disk / "config").write_text(
            f"[profile other]\nendpoint_url = {other.variables['AWS_ENDPOINT_URL']}\n"
            f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n"
            "aws_session_token = other-token\n"
        )
        other.server.token = "other-token"
        unset = dict.fromkeys(other.variables, "")
        second = node.open(seed=2, **unset, AWS_PROFILE="other", AWS_CONFIG_FILE="config")
        assert SECRET.encode() not in processes.read_proc(node.daemon(), "environ")
        for job, version in ((first, 1), (second, 2)):
            job.checkpoint(version)
            job.close_silently()
        assert node.versions("durable") == [1]
        assert node.versions("durable", **other.variables, AWS_SESSION_TOKEN="other-token") == [2]


def test_a_buckets_objects_are_a_store_in_a_folder(node, mock):
    node.write(1, 2, persistent="s3://bucket")
    for key, (data, _) in mock.bucket.objects.items():
        (node.store / key).parent.mkdir(parents=True, exist_ok=True)
        (node.store / key).write_bytes(data)
    assert node.restore(persistent=node.store) == Restored(2)


def test_a_long_log_rolls_over_and_old_attempts_logs_go(node, mock):
    node.settings |= {"persistent": "s3://bucket", "mode": "sync"}
    job = node.open()
    (key,) = (key for key in mock.bucket.objects if key.endswith(".jsonl"))
    data, headers = mock.bucket.objects[key]
    mock.bucket.objects[key] = (data * 500, headers)
    job.checkpoint(1)
    job.close_silently()
    assert mock.bucket.objects[key + ".1"][0] == data * 500
    assert b'"open"' not in mock.bucket.objects[key][0]

    (commit,) = (key for key in mock.bucket.objects if key.endswith(".commit"))
    mock.bucket.objects[commit.replace("/g1-", "/g40-")] = mock.bucket.objects[commit]
    node.write(2)
    assert {key, key + ".1"}.isdisjoint(mock.bucket.objects)


def test_stores_of_one_url_on_two_servers_do_not_share_a_scratch(node, mock):
    scratch = node.disk / "scratch"
    node.write(1, scratch=scratch)
    with s3_servers.mock() as other:
        assert node.restore(scratch=scratch, **other.variables) is None


def test_secrets_reach_no_message_log_or_stored_file(node, mock):
    mock.token = node.settings["AWS_SESSION_TOKEN"] = "the-session-token"
    job = node.open()
    job.checkpoint(1)
    assert job.ask("wait") == "durable"
    mock.token = "another"  # Its refusals quote the old one.
    job.checkpoint(2)
    said = [job.ask("wait"), node.perdure("ls", expect=2).stderr]
    mock.token = "the-session-token"
    said.append(node.perdure("ls", AWS_SECRET_ACCESS_KEY=SECRET + "x", expect=2).stderr)
    assert all("[hidden]" in text for text in said)

    written = [text.encode() for text in (*said, *job.messages())]
    written += [data for data, _ in mock.bucket.objects.values()]
    written += [path.read_bytes() for path in node.staged() if path.is_file()]
    assert any(b'"event":"error"' in data for data in written)
    for secret in (KEY_ID, SECRET, mock.token):
        assert not any(secret.encode() in data for data in written)


def test_only_the_plugin_links_curl_or_openssl(node):
    for path in (BUILD / "lib" / "libperdure.so", BIN / "perdure", BIN / "perdured", SCRIPTED_JOB):
        needed = node.run("readelf", "--dynamic", path).stdout
        assert not any(name in needed for name in ("libcurl", "libssl", "libcrypto"))


def test_a_moved_installation_finds_its_plugin_and_refuses_another(node, mock):
    node.write(1)
    node.run("cmake", "--install", BUILD, "--prefix", node.disk / "first")
    prefix = (node.disk / "first").rename(node.disk / "prefix")
    (plugin,) = prefix.rglob(PLUGIN.name)
    command = [prefix / "bin" / "perdure", "ls", node.settings["persistent"]]
    assert "state" in node.run(*command).stdout

    plugin.write_bytes(plugin.read_bytes().replace(b", interface ", b", elsewhere "))
    assert "from another release" in node.run(*command, expect=2).stderr
    plugin.unlink()
    assert "libcurl4-openssl-dev" in node.run(*command, expect=2).stderr
