"""Puts state together again from an outline, in new objects or in the application's own."""

import collections
import pathlib
import pickle
import struct
from collections.abc import Callable, Hashable, Iterable, Mapping, MutableMapping
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array, Flat, array_of, describe, import_torch, size_of, to_numpy, to_torch
from ._errors import Damaged, Error, InvalidArgument, Mismatch, Unsupported, WrongType
from ._outline import (
    ARRAYS,
    FACTORIES,
    MAPPINGS,
    SEQUENCES,
    Node,
    Outline,
    Path,
    children_of,
    describe_path,
    kind_of,
    leaves_in,
)

_MOST_KEYS_TOLD = 8


def _float_of(text: str) -> float:
    return float(struct.unpack(">d", bytes.fromhex(text))[0])


def _numpy_key(name: str, text: str) -> Any:
    dtype = np.dtype(name)
    if dtype.kind not in "biufU":
        raise ValueError(f"{dtype} is no type of a key")
    return np.frombuffer(bytes.fromhex(text), dtype)[0] if dtype.itemsize else np.str_()


def torch_dtype(name: str) -> Any:
    torch = import_torch()
    if not isinstance(dtype := getattr(torch, name, None), torch.dtype):
        raise Unsupported(f"it has the dtype {name!r}, which PyTorch {torch.__version__} lacks")
    return dtype


_PLAIN: dict[str, Callable[..., Any]] = {
    "int": lambda text: int(text, 16),
    "float": _float_of,
    "complex": lambda real, imaginary: complex(_float_of(real), _float_of(imaginary)),
    "bytes": bytes.fromhex,
    "range": range,
    "Path": pathlib.Path,
    "numpy.key": _numpy_key,
    "torch.Size": lambda lengths: import_torch().Size(lengths),
    "torch.dtype": torch_dtype,
    "torch.device": lambda name: import_torch().device(name),
}
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


def _some(keys: list[Any]) -> str:
    more = f" and {len(keys) - _MOST_KEYS_TOLD} more" if len(keys) > _MOST_KEYS_TOLD else ""
    return ", ".join(map(repr, keys[:_MOST_KEYS_TOLD])) + more


class Builder:
    """Makes new objects. `flats` has the bytes of each leaf that a node refers to."""

    def __init__(self, outline: Outline, flats: Mapping[str, Flat]) -> None:
        self._leaves = outline.leaves
        self._flats = flats
        self._made: dict[tuple[str, ...], Any] = {}

    def build(self, node: Node) -> Any:
        kind = kind_of(node)
        if not kind:
            return node
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](map(self.build, node[1]))
        if kind in MAPPINGS:
            return self._mapping(node)
        if kind == "pickle":
            return pickle.loads(self._flats[node[1]].data)
        try:
            if kind in _PLAIN:
                return _PLAIN[kind](*node[1:])
            return self._array(*node) if kind in ARRAYS else self._from_region(kind, node[1])
        except (Error, MemoryError):
            raise
        except Exception as error:
            # A library may lack a type or a device that the writer's had.
            failure = Unsupported if isinstance(error, AttributeError | RuntimeError) else Damaged
            raise failure(f"cannot make a value of the kind {kind} that it has: {error}") from error

    def _mapping(self, node: Node) -> Any:
        items = {self.build(key): self.build(value) for key, value in node[1]}
        if node[0] == "defaultdict":
            return collections.defaultdict(FACTORIES.get(node[2]), items)
        if node[0] == "OrderedDict":
            ordered = collections.OrderedDict(items)
            vars(ordered).update(*map(self.build, node[2:]))
            return ordered
        return collections.Counter(items) if node[0] == "Counter" else items

    def _array(self, library: str, name: str, *flags: str) -> Any:
        """Tied arrays are one object, or share their memory if their flags differ."""
        if (library, name, *flags) not in self._made:
            if flags:
                made = self._array(library, name).detach()
                if "Parameter" in flags:
                    made = import_torch().nn.Parameter(made, requires_grad=False)
                made.requires_grad_("requires_grad" in flags)
            else:
                convert = to_torch if library == "torch" else to_numpy
                made = convert(self._leaves[name], self._flats[name])
            self._made[(library, name, *flags)] = made
        return self._made[(library, name, *flags)]

    def _from_region(self, kind: str, name: str) -> Any:
        if kind == "float.region":
            return to_numpy(self._leaves[name], self._flats[name]).item()
        if kind == "numpy.scalar":
            return to_numpy(self._leaves[name], self._flats[name])[()]
        if kind == "bytes.region":
            return self._flats[name].tobytes()
        if kind == "bytearray":
            return bytearray(self._flats[name].data)
        raise Unsupported(f"it has a {kind}, which takes a newer release of Perdure")


def items_of(node: Node) -> dict[Any, Node]:
    """A mapping's or a sequence's."""
    if kind_of(node) not in MAPPINGS:
        return dict(enumerate(children_of(node)))
    keys = Builder(Outline(None, {}), {})
    items = {keys.build(key): value for key, value in node[1]}
    if len(items) != len(node[1]):
        raise Damaged("a dict in its state has the same key twice")
    return items


def select(tree: Node, keys: Iterable[Hashable] | None) -> Node:
    if keys is None:
        return tree
    if kind_of(tree) not in MAPPINGS:
        raise Mismatch("its state is no dict, so it has no keys")
    stored = list(items_of(tree))
    wanted = set(keys)
    if missing := [key for key in keys if key not in stored]:
        raise Mismatch(f"its state lacks {_some(missing)}; it has {_some(stored)}")
    return [
        tree[0],
        [item for key, item in zip(stored, tree[1], strict=True) if key in wanted],
        *tree[2:],
    ]


def check_keys(keys: Iterable[Hashable] | None) -> list[Hashable] | None:
    if isinstance(keys, str | bytes):
        raise InvalidArgument(f"keys must be a list, such as [{keys!r}]")
    return None if keys is None else list(keys)


def check_pickles(node: Node, path: Path = ()) -> None:
    if kind_of(node) == "pickle":
        raise WrongType(
            f"{describe_path(path)} was pickled, and loading it may run any code; if you trust the "
            "store, pass allow_pickle=True"
        )
    for key, child in items_of(node).items():
        check_pickles(child, (*path, key))


class Plan:
    """How a tree is loaded. Making it changes nothing, and finds all that doesn't fit.

    `flats` has the bytes of all leaves, if they have been read already.
    """

    def __init__(
        self, outline: Outline, tree: Node, into: Any, flats: dict[str, Flat] | None = None
    ) -> None:
        self._outline = outline
        self._tree = tree
        self._into = into
        self._targets: dict[Hashable, tuple[Array, dict[str, Path]]] = {}
        self._fresh: list[str] = []
        self._match(tree, into, ())

        uses = collections.Counter(self._fresh)
        for _, names in self._targets.values():
            uses.update(list(names))
        if flats is not None:
            for name in uses:
                if name not in flats or flats[name].size != size_of(outline.leaves[name]):
                    raise Damaged(f"region {name!r} isn't what the outline says")
        self.direct: dict[str, _native.Region] = {}
        """Leaves that are read straight into the application's arrays."""
        for array, (name, *others) in self._targets.values():
            if flats is None and array.is_direct and not others and uses[name] == 1:
                self.direct[name] = array.region(name, leaf=outline.leaves[name])
        self.flats = flats or {
            name: _native.allocate(size_of(outline.leaves[name]))
            for name in uses
            if name not in self.direct
        }
        """Buffers for all others, which are read first."""

    def buffers(self) -> dict[str, _native.Region]:
        return {
            name: _native.region(name, self._outline.leaves[name], _native.Memory(flat), None)
            for name, flat in self.flats.items()
        }

    def rehearse(self) -> None:
        """Once `flats` are read: does all that may fail, and changes nothing."""
        for _, names in self._targets.values():
            first, *others = names
            for other in others:
                if not np.array_equal(self.flats[first], self.flats[other]):
                    raise Mismatch(
                        f"{describe_path(names[first])} and {describe_path(names[other])} are one "
                        "array in `into`, but differ in the store"
                    )
        self._changes: list[tuple[Any, Any, Any]] = []
        self._result = self._merge(Builder(self._outline, self.flats), self._tree, self._into)

    def finish(self) -> Any:
        """Once `direct` are read too."""
        for array, (name, *_) in self._targets.values():
            if name not in self.direct:
                array.assign(self.flats[name])
        for container, key, value in self._changes:
            container[key] = value
        return self._result

    def _match(self, node: Node, target: Any, path: Path) -> None:
        kind, place = kind_of(node), describe_path(path)
        try:
            array = array_of(target)
        except WrongType as refusal:
            raise WrongType(f"cannot load into {place}: it is {refusal}") from None
        is_container = isinstance(target, Mapping | list) or type(target) is tuple
        if target is None or not (
            array or is_container or kind in (*ARRAYS, *MAPPINGS, *SEQUENCES)
        ):
            self._fresh += leaves_in(node)
        elif array and kind in ARRAYS:
            self._match_array(node[1], array, path)
        elif is_container and kind in (MAPPINGS if isinstance(target, Mapping) else SEQUENCES):
            self._match_items(items_of(node), target, path)
        else:
            stored = kind.removesuffix(".region") or type(node).__name__
            raise Mismatch(
                f"{place} is of type {type(target).__name__} in `into`, but was saved as {stored}"
            )

    def _match_items(self, stored: dict[Any, Node], target: Any, path: Path) -> None:
        place = describe_path(path)
        if not isinstance(target, Mapping):
            if len(target) != len(stored):
                raise Mismatch(
                    f"{place} has {len(target)} items in `into`, but {len(stored)} were saved"
                )
        elif not isinstance(target, MutableMapping):
            raise WrongType(f"cannot load into {place}: it is a mapping that can't be changed")
        elif stored.keys() != target.keys():
            missing = [key for key in target if key not in stored]
            unexpected = [key for key in stored if key not in target]
            raise Mismatch(
                f"the keys of {place} differ: "
                + "; ".join(
                    f"{side} {_some(keys)}"
                    for side, keys in (("the store lacks", missing), ("`into` lacks", unexpected))
                    if keys
                )
            )
        for key, node in stored.items():
            self._match(node, target[key], (*path, key))

    def _match_array(self, name: str, array: Array, path: Path) -> None:
        leaf = self._outline.leaves[name]
        facts = ("type", "size", "shape", *["dtype"] * (leaf["type"] == "opaque"))
        if any(leaf.get(fact) != array.leaf.get(fact) for fact in facts):
            raise Mismatch(
                f"{describe_path(path)} is {describe(array.leaf)} in `into`, but {describe(leaf)} "
                "was saved"
            )
        if size_of(leaf) == 0:
            return
        if not array.is_writable():
            raise WrongType(f"cannot load into {describe_path(path)}: it can't be written")
        self._targets.setdefault(array.identity, (array, {}))[1].setdefault(name, path)

    def _merge(self, builder: Builder, node: Node, target: Any) -> Any:
        kind = kind_of(node)
        if target is None or kind not in (*ARRAYS, *MAPPINGS, *SEQUENCES):
            return builder.build(node)
        merged = {
            key: self._merge(builder, child, target[key]) for key, child in items_of(node).items()
        }
        if type(target) is tuple:
            return tuple(merged.values())
        self._changes += [
            (target, key, value) for key, value in merged.items() if value is not target[key]
        ]
        return target
