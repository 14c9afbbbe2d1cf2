"""The region that says how a version's other regions make up a Python object.

Its `tree` is made of nodes: None, a bool, a str or an int as it is, and otherwise a list that
starts with its kind. docs/format.md lists the kinds.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from ._arrays import Leaf
from ._errors import Damaged, Unsupported

REGION = "perdure.state"
FORMAT = 1

Node = Any
Path = tuple[Any, ...]

MAPPINGS = ("dict", "OrderedDict", "Counter", "defaultdict")
SEQUENCES = ("list", "tuple")
ARRAYS = ("numpy", "torch")
WITH_LEAF = (*ARRAYS, "numpy.scalar", "float.region", "bytes.region", "bytearray", "pickle")
FACTORIES = {kind.__name__: kind for kind in (dict, float, int, list, set)}


def kind_of(node: Node) -> str:
    return node[0] if isinstance(node, list) else ""


def describe_path(path: Path) -> str:
    return "state" + "".join(f"[{key!r}]" for key in path)


def children_of(node: Node) -> list[Node]:
    """Without a mapping's keys, which never have regions."""
    kind = kind_of(node)
    if kind in MAPPINGS:
        return [value for _, value in node[1]]
    return list(node[1]) if kind in (*SEQUENCES, "set", "frozenset") else []


def leaves_in(node: Node) -> list[str]:
    if kind_of(node) in WITH_LEAF:
        return [node[1]]
    return [name for child in children_of(node) for name in leaves_in(child)]


@dataclass
class Outline:
    tree: Node
    leaves: dict[str, Leaf]
    own: list[str] = field(default_factory=list)
    """The leaves in this rank's shard. The others are the same on all ranks, and in rank 0's."""
    parts: dict[str, Any] | None = None
    """What perdure.dcp adds."""

    def encode(self) -> bytes:
        fields = {"format": FORMAT, "tree": self.tree, "leaves": self.leaves, "own": self.own}
        if self.parts is not None:
            fields["parts"] = self.parts
        text = json.dumps(fields, ensure_ascii=False, check_circular=False, separators=(",", ":"))
        return text.encode(errors="surrogatepass")

    @staticmethod
    def decode(data: bytes) -> "Outline":
        try:
            fields = json.loads(data.decode(errors="surrogatepass"))
            if fields["format"] > FORMAT:
                raise Unsupported("it was saved by a newer release of Perdure")
            return Outline(fields["tree"], fields["leaves"], fields["own"], fields.get("parts"))
        except (ValueError, KeyError, TypeError) as error:
            raise Damaged(f'its region "{REGION}" is no outline of a Python object') from error

    @staticmethod
    def of_regions(leaves: dict[str, Leaf]) -> "Outline":
        """What another language has stored, as a dict of numpy arrays and bytes."""
        kinds = {
            name: "bytes.region" if leaf["type"] == "bytes" else "numpy"
            for name, leaf in leaves.items()
        }
        return Outline(["dict", [[name, [kind, name]] for name, kind in kinds.items()]], leaves)
