"""Pools as processes: their commands, and clients of the C API that outlive them or don't."""

import json
import subprocess
import sys

import processes
import pytest
from launcher import BUILD
from node import PROGRAMS, needs_ucx
from pools import TOKEN, pool_command, url_of

# What the tests wait out. A busy machine mustn't reach it by itself.
SHORT = "5s"


class Client:
    def __init__(self, node, enter=(), token=TOKEN, **variables):
        command = [*enter, sys.executable, PROGRAMS / "pool_client.py", BUILD / "lib/libperdure.so"]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process = node.spawn(command, {"pool_token": token, **variables}, **pipes)

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def do(self, *lines):
        for line in lines:
            assert self.ask(line).startswith("ok"), line
        return self


def test_with_parity_each_pool_may_be_killed_or_frozen_in_turn(node, pools):
    three = [pools.start() for _ in range(3)]
    url = url_of(*three, timeout=SHORT)
    client = Client(node).do(f"open_pool {url}", "put a first")
    three[0].kill()
    client.do("put b second")
    assert pool_command("status", url, status=1).stdout.count(" lends ") == 2
    assert three[0].address in pool_command("rebuild", url, status=2).stderr

    # A new pool at another address takes its place.
    three[0] = pools.start()
    url = url_of(*three, timeout=SHORT)
    assert "would rebuild 2 of 2 objects" in pool_command("rebuild", url, "--dry-run").stdout
    assert json.loads(pool_command("rebuild", url, "--json").stdout)["rebuilt"] == 2
    client = Client(node).do(f"open_pool {url}")
    three[1].freeze()
    assert (client.ask("get a"), client.ask("get b")) == ("ok first", "ok second")


@pytest.mark.parametrize(("fault", "status"), [("kill", -7), ("freeze", -11)])
def test_without_parity_a_failed_pool_is_an_error_that_names_it(node, pools, fault, status):
    pool = pools.start()
    client = Client(node).do(f"open_pool {url_of(pool, timeout=SHORT)}", "put a text")
    getattr(pool, fault)()
    answer = client.ask("get a")
    assert answer.startswith(f"{status} cannot open {url_of(pool)}/a: "), answer


def test_a_writer_that_is_stopped_for_longer_than_its_lease_is_fenced_off(node, pools):
    pool = pools.start()
    old = Client(node).do(f"open_pool {url_of(pool, lease=SHORT)}", "claim key", "publish old")
    new = Client(node, pool=url_of(pool)).do("open_pool")
    assert new.ask("claim key").startswith("-12 ")
    processes.freeze(old.process.pid)
    processes.wait_until(lambda: new.ask("claim key") == "ok", "the lease has lapsed")
    assert new.ask("publish new") == "ok 2"
    processes.thaw(old.process.pid)
    assert old.ask("publish late").startswith("-5 cannot publish")
    assert old.ask("get key") == "ok new"

    processes.kill(new.process.pid)
    processes.wait_until(lambda: old.ask("claim key") == "ok", "the dead writer's claim is gone")


def test_a_client_follows_a_drain_and_outlives_the_drained_pool(node, pools):
    old, new = pools.start(), pools.start("4KiB")
    client = Client(node).do(f"open_pool {url_of(old)}", "put in/a text", "claim b", "publish x")
    assert "has only 4 KiB free" in pool_command("drain", old.address, new.address, status=2).stderr
    assert "lends 8 MiB of DRAM" in pool_command("resize", new.address, "8MiB").stdout
    assert "would move" in pool_command("drain", old.address, new.address, "--dry-run").stdout
    assert old.status()["state"] == "serving"
    assert f"name {new.address} in place" in pool_command("drain", old.address, new.address).stdout
    assert old.status()["names"][0]["moved_to"] == new.address
    client.do("get b")
    assert old.stop() == 0
    assert (client.ask("get in/a"), client.ask("publish y")) == ("ok text", "ok 2")
    assert pool_command("ls", url_of(new)).stdout.split()[2:] == ["b", "97.7", "KiB", "in/", "-"]


def test_a_dry_run_refuses_what_a_drain_refuses(node, pools):
    old, small, new = pools.start("8MiB"), pools.start("4KiB"), pools.start("8MiB")
    Client(node).do(f"open_pool {url_of(old)}", "put a text")

    def refused(source, target, says):
        for how in (["--dry-run"], []):
            assert (
                says in pool_command("drain", source.address, target.address, *how, status=2).stderr
            )

    refused(old, small, "has only 4 KiB free")
    refused(old, old, "is this pool itself")
    pool_command("drain", old.address, new.address)
    refused(small, old, "is itself drained")
    refused(old, small, "already")
    pool_command("drain", old.address, new.address, "--dry-run")


def test_a_second_drain_says_which_names_the_first_took_elsewhere(node, pools):
    old, first, second = (pools.start("8MiB") for _ in range(3))
    for url in (url_of(old, name="alone"), url_of(old, first, name="both")):
        Client(node).do(f"open_pool {url}", "put a text")
    assert "cannot move both" in pool_command("drain", old.address, first.address, status=2).stderr
    _, elsewhere = pool_command("drain", old.address, second.address).stdout.splitlines()
    assert elsewhere.startswith(f"but alone went to {first.address} ")


def test_a_wrong_secret_and_an_exceeded_quota_are_refused_and_others_go_on(node, pools):
    pool = pools.start("8MiB", "--quota", "512KiB")
    other = Client(node).do(f"open_pool {url_of(pool, name='other')}")
    for token, says in (("wrong", "refuses the secret"), ("", "PERDURE_POOL_TOKEN isn't set")):
        assert says in Client(node, token=token).ask(f"open_pool {url_of(pool)}")
        assert says in pool_command("resize", pool.address, "0", status=2, token=token).stderr
    client = Client(node).do(f"open_pool {url_of(pool)}", "put a text")
    assert "test has a quota of 512 KiB" in client.ask("put a longer")
    assert client.ask("get a") == "ok text"
    other.do("put a text")
    pool_command("quota", pool.address, "test", "none")
    client.do("put a longer")

    assert "would remove" in pool_command("rm", url_of(pool), "--dry-run").stdout
    assert client.ask("get a") == "ok longer"
    assert "with 1 object" in pool_command("rm", url_of(pool)).stdout
    assert "don't know that name" in client.ask("put a text")
    assert other.ask("get a") == "ok text"


def test_a_forked_child_gets_an_error_and_leaves_its_parent_connected(node, pools):
    client = Client(node).do(f"open_pool {url_of(pools.start())}", "claim a", "publish x")
    assert client.ask("get_in_child a") == "ok 0"
    assert client.ask("publish y") == "ok 2"


def test_calls_without_a_handle_or_a_url_are_refused(node):
    client = Client(node)
    for line in ("open_pool", "open_pool /tmp/pool", "put a x", "get a", "claim a", "publish x"):
        assert client.ask(line).startswith("-1 "), line


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([], "say how much to lend"),
        (["--size", "lots"], "--size"),
        (["--size", "1PiB"], "is free"),
        (["--size", "1MiB", "--node", "1000"], "no NUMA node 1000"),
        (["--size", "1MiB", "--path", "/dev/null"], "is not a DAX device"),
        (["--size", "1MiB", "--path", "/dev/dax999.9"], "cannot open"),
    ],
)
def test_serve_says_what_it_cannot_lend(arguments, says):
    assert says in pool_command("serve", "--listen", "127.0.0.1:0", *arguments, status=2).stderr


def test_a_mistaken_command_destroys_no_file_even_with_force(pools, tmp_path):
    path = tmp_path / "kept"
    path.write_text("precious")
    for arguments, says in (
        (["--listen", "127.0.0.1:0"], "say how much to lend"),
        (["--listen", "127.0.0.1:0", "--size", "1PiB"], "has only"),
        (["--listen", "127.0.0.1:99999", "--size", "1MiB"], "99999"),
        (["--listen", pools.start("4KiB").address, "--size", "1MiB"], "in use"),
    ):
        for lent in (path, tmp_path / "new"):
            assert (
                says
                in pool_command("serve", "--path", lent, "--force", *arguments, status=2).stderr
            )
        assert list(tmp_path.iterdir()) == [path]
        assert path.read_text() == "precious"
    pool = pools.start("1MiB", "--path", path, "--force")
    pool.restart()
    assert pool.stop() == 0
    assert not path.exists()


def test_a_file_that_is_lent_through_a_link_is_deleted_and_the_link_stays(pools, tmp_path):
    link = tmp_path / "link"
    link.symlink_to("file")
    assert pools.start("1MiB", "--path", link).stop() == 0
    assert list(tmp_path.iterdir()) == [link]


def test_another_host_reaches_a_pool_at_any_of_its_addresses(node, cluster, pools):
    lender, borrower = cluster.add(2)
    lender.run("ip", "address", "add", "192.0.2.200/24", "dev", "eth0")
    pools.start(listen="0.0.0.0:7500", prefix=map(str, [*node.enter, *lender.enter]))
    large = "x" * 30
    for address in (lender.address, "192.0.2.200"):
        client = Client(node, borrower.enter).do(f"open_pool pool://{address}:7500/test")
        before = lender.bytes_sent()
        assert client.do(f"put a {large}").ask("get a") == f"ok {large}"
        assert lender.bytes_sent() - before > 3_000_000


@needs_ucx
def test_transfers_go_over_ucx_when_both_ends_ask_for_it(node, pools):
    pool = pools.start("8MiB", "--transport", "ucx", listen="127.0.0.1:0")
    client = Client(node).do(f"open_pool {url_of(pool, transport='ucx')}", "put a text")
    assert client.ask("get a") == "ok text"
    assert b"libucp" in processes.read_proc(pool.process.pid, "maps")
