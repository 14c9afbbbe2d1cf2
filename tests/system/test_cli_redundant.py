"""What the verbs say of a version that is redundant, on a node that has only its own shards."""

import json


def test_a_node_lists_a_redundant_version_though_it_sees_one_shard(node):
    scratches = [node.disk / name for name in ("left", "right")]
    ranks = [{"scratch": scratch, "failure_domain": scratch.name} for scratch in scratches]
    node.write(1, ranks=ranks, persistent="none", mode="thread")
    here = {"persistent": scratches[1]}

    (listed,) = json.loads(node.perdure("ls", "--json", **here).stdout)["versions"]
    assert (listed["state"], listed["levels"]) == ("complete", ["redundant"])
    assert "other nodes  1 shard" in node.perdure("show", "state", **here).stdout
    (status,) = json.loads(node.perdure("status", "--json", **here).stdout)["series"]
    assert (status["version"], status["level"]) == (1, "redundant")
    assert "partly on other nodes" in node.perdure("pin", "state", expect=2, **here).stderr
