"""What the verbs say of a version that is redundant, on a node that has only its own shards."""

import json

from cli_support import flip_byte


def write_on_two_nodes(node):
    """Returns the scratch of the second."""
    scratches = [node.disk / name for name in ("left", "right")]
    ranks = [{"scratch": scratch, "failure_domain": scratch.name} for scratch in scratches]
    node.write(1, ranks=ranks, persistent="none", mode="thread")
    return scratches[1]


def test_a_node_lists_a_redundant_version_though_it_sees_one_shard(node):
    here = {"persistent": write_on_two_nodes(node)}

    (listed,) = json.loads(node.perdure("ls", "--json", **here).stdout)["versions"]
    assert (listed["state"], listed["levels"]) == ("complete", ["redundant"])
    assert "other nodes  1 shard" in node.perdure("show", "state", **here).stdout
    (status,) = json.loads(node.perdure("status", "--json", **here).stdout)["series"]
    assert (status["version"], status["level"]) == (1, "redundant")
    assert "partly on other nodes" in node.perdure("pin", "state", expect=2, **here).stderr


def test_verify_names_damaged_parity(node):
    scratch = write_on_two_nodes(node)
    assert "checked 1 parity file\n" in node.perdure("verify", persistent=scratch).stdout
    (parity,) = scratch.rglob("*.parity")
    flip_byte(parity, 5000)
    text = node.perdure("verify", persistent=scratch, expect=1).stdout
    assert "state@1: its parity is damaged" in text
    report = json.loads(node.perdure("verify", "--json", persistent=scratch, expect=1).stdout)
    assert [problem["path"] for problem in report["parity"]["problems"]] == [str(parity)]
    assert not report["sound"]
