"""The region that says how a version's other regions make up a Python object.

Its `tree` is made of nodes: None, a bool, a str or an int as it is, and otherwise a list that
starts with its kind. docs/format.md lists the kinds.
"""

import json
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import Any

from ._arrays import Leaf, size_of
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


def _require(holds: object) -> None:
    if not holds:
        raise ValueError("it makes no sense")


def _check_leaf(name: str, leaf: Leaf) -> None:
    _require(name.encode(errors="surrogateescape") and leaf["type"].isascii())
    _require(("whole" in leaf) == ("offset" in leaf))
    numbers = [leaf["size"]]
    for key in ("shape", "whole", "offset", "order"):
        if key in leaf:
            _require(type(leaf[key]) is list and len(leaf[key]) == len(leaf["shape"]))
            numbers += leaf[key]
    _require(all(type(number) is int and 0 <= number < 2**63 for number in numbers))
    _require(leaf["size"] > 0 and size_of(leaf) < 2**63)


def _check_node(node: Node, leaves: Container[str], is_key: bool = False) -> None:
    """Only its structure. Keys and attributes have no leaves, so no pickle can hide in them."""
    if type(node) is not list:
        _require(node is None or type(node) in (bool, int, str))
        return
    kind = node[0]
    _require(kind and type(kind) is str and not (is_key and kind in ("list", "set", *MAPPINGS)))
    if kind in WITH_LEAF:
        _require(node[1] in leaves)
    elif kind in (*SEQUENCES, "set", "frozenset"):
        _require(type(node[1]) is list)
        are_keys = is_key or kind not in SEQUENCES
        for item in node[1]:
            _check_node(item, () if are_keys else leaves, are_keys)
    elif kind in MAPPINGS:
        _require(type(node[1]) is list and len(node) <= 3)
        for key, value in node[1]:
            _check_node(key, (), is_key=True)
            _check_node(value, leaves)
        if kind == "defaultdict":
            _require(node[2] is None or node[2] in FACTORIES)
        elif len(node) == 3:
            _require(kind_of(node[2]) == "dict")
            _check_node(node[2], ())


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
            outline = Outline(fields["tree"], fields["leaves"], fields["own"], fields.get("parts"))
            outline._check()
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise Damaged(f'its region "{REGION}" is no outline of a Python object') from error
        return outline

    def _check(self) -> None:
        """Its bytes have passed their hash, but any program may have written them."""
        for name, leaf in self.leaves.items():
            _check_leaf(name, leaf)
        _require(all(name in self.leaves for name in self.own))
        _check_node(self.tree, self.leaves)
        if self.parts is not None:
            for key, name in self.parts["tensors"]:
                _require(isinstance(key, str | int) and name in self.leaves)
            _require(all(isinstance(path, Iterable) for path in self.parts["paths"].values()))

    @staticmethod
    def of_regions(leaves: dict[str, Leaf]) -> "Outline":
        """What another language has stored, as a dict of numpy arrays and bytes."""
        kinds = {
            name: "bytes.region" if leaf["type"] == "bytes" else "numpy"
            for name, leaf in leaves.items()
            if not name.startswith("./")  # A file.
        }
        return Outline(["dict", [[name, [kind, name]] for name, kind in kinds.items()]], leaves)
