"""Takes nested state apart into regions and an outline."""

import collections
import pathlib
import pickle
import struct
import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from . import _native
from ._arrays import Array, Leaf, array_of, size_of
from ._errors import WrongType
from ._outline import FACTORIES, REGION, Node, Outline, Path, describe_path

_LONGEST_NAME = 1000  # In characters, of up to four bytes.
_MAPPING_TYPES = (dict, collections.OrderedDict, collections.Counter, collections.defaultdict)
_CONTAINER_TYPES = frozenset((list, tuple, *_MAPPING_TYPES))


@dataclass(frozen=True)
class Replicated:
    """Vouches that part of a state is the same on all ranks, which spares `save` comparing it.

    It is loaded as `value` alone.
    """

    value: Any


def _hex_of(value: float) -> str:
    return struct.pack(">d", value).hex()


def _plain_node(value: object) -> Node:
    """Raises WrongType for anything that has parts or a region."""
    if value is None or type(value) in (bool, str):
        return value
    if type(value) is int:
        return value if value.bit_length() < 64 else ["int", hex(value)]
    if type(value) is float:
        return ["float", _hex_of(value)]
    if type(value) is complex:
        return ["complex", _hex_of(value.real), _hex_of(value.imag)]
    if type(value) is bytes:
        return ["bytes", value.hex()]
    if type(value) is range:
        return ["range", value.start, value.stop, value.step]
    if type(value) is pathlib.PosixPath:
        return ["Path", str(value)]
    if torch := sys.modules.get("torch"):
        if type(value) is torch.Size:
            return ["torch.Size", list(cast(tuple[int, ...], value))]
        if type(value) in (torch.dtype, torch.device):
            return [f"torch.{type(value).__name__}", str(value).removeprefix("torch.")]
    raise WrongType(f"of type {type(value).__module__}.{type(value).__qualname__}")


def _key_node(key: object) -> Node:
    if type(key) is tuple:
        return ["tuple", [_key_node(item) for item in key]]
    if type(key) is frozenset:
        return ["frozenset", sorted(map(_key_node, key), key=repr)]
    # The text of a dtype that another package has added doesn't name it.
    if isinstance(key, np.generic) and key.dtype.kind in "biufU" and key.dtype.isbuiltin != 2:
        return ["numpy.key", key.dtype.str, key.tobytes().hex()]
    return _plain_node(key)


def inline_node(value: object) -> Node:
    """For a small value without arrays, which then needs no region."""
    if isinstance(value, np.number | np.bool_):
        return _plain_node(value.item())
    if type(value) in (list, tuple):
        return [type(value).__name__, [inline_node(item) for item in cast(list[object], value)]]
    if type(value) is dict:
        return ["dict", [[_mapping_key(key), inline_node(item)] for key, item in value.items()]]
    return _key_node(value)


def region_of(outline: Outline) -> _native.Region:
    data = outline.encode()
    leaf = {"type": "bytes", "size": 1, "shape": [len(data)]}
    return _native.region(REGION, leaf, _native.Memory(np.frombuffer(data, np.uint8)), None)


class Packer:
    """The regions refer to the state's own memory, except where `must_copy` says otherwise."""

    def __init__(
        self, allow_pickle: bool, must_copy: Callable[[Array], bool] | None = None
    ) -> None:
        self._allow_pickle = allow_pickle
        self._must_copy = must_copy
        self._known: dict[Hashable, tuple[str, Array]] = {}
        self._open: set[int] = set()
        self._is_vouched = False
        torch = sys.modules.get("torch")
        self._array_types = (np.ndarray, torch.Tensor) if torch else (np.ndarray,)
        self.leaves: dict[str, Leaf] = {}
        self.regions: dict[str, _native.Region] = {}
        self.vouched: set[str] = set()

    def size(self) -> int:
        return sum(map(size_of, self.leaves.values()))

    def pack(self, value: object, path: Path = ()) -> Node:
        try:
            return self._node_or_pickle(value, path, is_named=bool(path))
        except _Refused as refusal:
            raise WrongType(str(refusal)) from refusal.__cause__

    def _node_or_pickle(self, value: object, path: Path, is_named: bool = False) -> Node:
        try:
            return self._node(value, path, is_named)
        except WrongType as refusal:
            if self._allow_pickle:
                return ["pickle", self._add_bytes(self._pickle(value, path), path)]
            raise _Refused(
                f"cannot store {describe_path(path)}: it is {refusal}; convert it to arrays, "
                "numbers, strings, lists and dicts, or pass allow_pickle=True"
            ) from None

    def add_array(self, array: Array, path: Path, box: Leaf | None = None) -> str:
        identity = (array.identity, repr(box)) if box else array.identity
        fresh = (self._name_for(path), array)  # Holding the array keeps its address from reuse.
        name, _ = self._known.setdefault(identity, fresh) if array.size else fresh
        if name not in self.leaves:
            leaf = self.leaves[name] = array.leaf | box if box else array.leaf
            copy = self._must_copy is not None and self._must_copy(array)
            self.regions[name] = array.region(name, copy, leaf)
        if self._is_vouched:
            self.vouched.add(name)
        return name

    def _name_for(self, path: Path) -> str:
        text = "/".join(map(str, path))
        if not text.isprintable():
            text = text.encode(errors="replace").decode().replace("\0", "?")
        if text.startswith("./"):  # As only the names of files may.
            text = "_" + text
        stem = name = text[:_LONGEST_NAME] or "value"
        count = 1
        while name in self.leaves or name == REGION:
            count += 1
            name = f"{stem}~{count}"
        return name

    def _add_bytes(self, data: bytes, path: Path) -> str:
        array = array_of(np.frombuffer(data, np.uint8))
        assert array is not None
        array.leaf["type"] = "bytes"
        array.identity = object()
        return self.add_array(array, path)

    def _add_scalar(self, value: object, path: Path) -> str:
        array = array_of(np.array(value))
        assert array is not None
        return self.add_array(array, path)

    @staticmethod
    def _pickle(value: object, path: Path) -> bytes:
        try:
            return pickle.dumps(value)
        except Exception as error:
            raise _Refused(f"cannot store {describe_path(path)}: {error}") from error

    def _node(self, value: Any, path: Path, is_named: bool) -> Node:
        kind = type(value)
        if kind in self._array_types:
            return self._array_node(value, path)
        if kind in _CONTAINER_TYPES:
            return self._container(value, path)
        # A number with a name gets a region, in which `perdure diff` applies its tolerance.
        if kind is float and is_named:
            return ["float.region", self._add_scalar(value, path)]
        if value is None or kind in (bool, int, float, str):
            return _plain_node(value)
        if kind in (bytes, bytearray):
            name = self._add_bytes(bytes(value), path)
            return ["bytes.region" if kind is bytes else "bytearray", name]
        if kind in (set, frozenset):
            return [kind.__name__, sorted(map(_key_node, value), key=repr)]
        if kind is Replicated:
            was_vouched, self._is_vouched = self._is_vouched, True
            node = self._node_or_pickle(value.value, path, is_named)
            self._is_vouched = was_vouched
            return node
        if isinstance(value, np.generic):
            return ["numpy.scalar", self._add_scalar(value, path)]
        return self._array_node(value, path)

    def _array_node(self, value: Any, path: Path) -> Node:
        if (array := array_of(value)) is None:
            return _plain_node(value)
        node = [array.library, self.add_array(array, path)]
        if array.library == "torch":
            if type(value).__name__ == "Parameter":
                node.append("Parameter")
            if value.requires_grad:
                node.append("requires_grad")
        return node

    def _container(self, value: Any, path: Path) -> Node:
        if id(value) in self._open:
            raise _Refused(f"cannot store {describe_path(path)}: it contains itself")
        kind = type(value)
        extra = []
        if kind is collections.defaultdict:
            factory = value.default_factory
            if factory is not None and factory not in FACTORIES.values():
                raise WrongType("a defaultdict with a factory of its own")
            extra = [factory and factory.__name__]
        elif kind is collections.OrderedDict and vars(value):
            # A module's state_dict has the versions of its layers in an attribute.
            extra = [_attribute_node(vars(value))]
        keys = [] if kind in (list, tuple) else [_mapping_key(key) for key in value]
        self._open.add(id(value))
        if kind in (list, tuple):
            items = [self._node_or_pickle(item, (*path, index)) for index, item in enumerate(value)]
        else:
            items = [
                [node, self._node_or_pickle(item, (*path, key), is_named=True)]
                for node, (key, item) in zip(keys, value.items(), strict=True)
            ]
        self._open.remove(id(value))
        return [kind.__name__, items, *extra]


class _Refused(Exception):
    """A refusal that names its key already."""


def _mapping_key(key: object) -> Node:
    if type(key) is str:
        return key
    try:
        return _key_node(key)
    except WrongType as refusal:
        raise WrongType(f"a dict with a key {refusal}") from None


def _attribute_node(value: object) -> Node:
    if isinstance(value, dict) and type(value) in _MAPPING_TYPES[:2]:
        items = [[_mapping_key(key), _attribute_node(item)] for key, item in value.items()]
        return [type(value).__name__, items]
    return _key_node(value)
