"""What commits beside a group's rows: the cursor and the dense weights."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from . import _native
from ._arrays import Flat, Leaf, array_of
from ._errors import InvalidArgument, Mismatch, WrongState, WrongType
from ._outline import REGION, Outline
from ._pack import Packer, inline_node, region_of
from ._unpack import Builder, Plan, check_pickles, items_of


def encode_cursor(cursor: object) -> bytes:
    try:
        return b"" if cursor is None else json.dumps(inline_node(cursor)).encode()
    except WrongType as refusal:
        raise WrongType(
            f"a cursor has numbers, strings, lists and dicts, but this has something {refusal}"
        ) from None


def decode_cursor(data: bytes) -> Any:
    """That of a program in another language is given as its bytes, unless it is JSON of ours."""
    try:
        return Builder(Outline(None, {}), {}).build(json.loads(data)) if data else None
    except Exception:
        return data


class StoredDense:
    def __init__(self, regions: Mapping[str, tuple[Leaf, Flat]]) -> None:
        self._flats = {name: flat for name, (_, flat) in regions.items()}
        self._outline = (
            Outline.decode(self._flats[REGION].tobytes())
            if REGION in regions
            else Outline.of_regions({name: leaf for name, (leaf, _) in regions.items()})
        )
        check_pickles(self._outline.tree)
        self.nodes = items_of(self._outline.tree)

    def load(self, name: str, into: object = None) -> Any:
        plan = Plan(self._outline, self.nodes[name], into, self._flats)
        plan.rehearse()
        return plan.finish()


def _methods_of(target: Any) -> tuple[Callable[[], Any], Callable[[Any], Any]] | None:
    """Those with which it gives and takes its state."""
    for getter, setter in (("state_dict", "load_state_dict"), ("get_state", "set_state")):
        if hasattr(target, getter) and hasattr(target, setter):
            return getattr(target, getter), getattr(target, setter)
    return None


def _state_of(target: Any) -> Any:
    methods = _methods_of(target)
    return methods[0]() if methods else target


def _restore(name: str, target: Any, stored: StoredDense) -> None:
    try:
        if methods := _methods_of(target):
            methods[1](stored.load(name))
        else:
            stored.load(name, target)
    except Mismatch as error:
        raise Mismatch(f"cannot restore {name}: {error}") from None


class Protected:
    """The objects whose state is a group's dense weights."""

    def __init__(self, stored: StoredDense) -> None:
        self._objects: dict[str, Any] = {}
        self._stored_names = set(stored.nodes)

    def add(self, name: str, target: Any, stored: StoredDense) -> bool:
        if not isinstance(name, str):
            raise InvalidArgument(f"dense weights are named by a str, not {name!r}")
        if not (_methods_of(target) or isinstance(target, dict | list) or array_of(target)):
            raise InvalidArgument(
                f"cannot protect {name}: give an array, a dict, a list, or an object with "
                f"state_dict and load_state_dict, and not a {type(target).__name__}"
            )
        Packer(allow_pickle=False).pack({name: _state_of(target)})
        if name in stored.nodes:
            _restore(name, target, stored)
        self._objects[name] = target
        return name in stored.nodes

    def restore(self, stored: StoredDense) -> None:
        for name, target in self._objects.items():
            if name in stored.nodes:
                _restore(name, target, stored)

    def regions(self) -> list[_native.Region]:
        if lost := sorted(self._stored_names - self._objects.keys()):
            raise WrongState(
                f"the dense weights {', '.join(map(repr, lost))} would be lost; protect them "
                "before a commit"
            )
        if not self._objects:
            return []
        packer = Packer(allow_pickle=False)
        tree = packer.pack({name: _state_of(target) for name, target in self._objects.items()})
        outline = Outline(tree, packer.leaves, list(packer.regions))
        return [region_of(outline), *packer.regions.values()]
