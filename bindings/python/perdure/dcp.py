"""A storage writer and reader for torch.distributed.checkpoint, which reshard on loading.

run = perdure.open("run-a", group=torch.distributed.group.WORLD)
dcp.save(state, storage_writer=perdure.dcp.StorageWriter(run, "train", step))
dcp.load(state, storage_reader=perdure.dcp.StorageReader(run, "train"))
"""

import io
import os
from typing import Any, SupportsIndex

import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint import metadata as dcp_metadata
from torch.distributed.checkpoint.planner import LoadItemType, WriteItemType
from torch.distributed.checkpoint.storage import WriteResult

from . import _native
from ._arrays import Array, Leaf, array_of, size_of
from ._errors import InvalidArgument, Mismatch, WrongType
from ._loading import found
from ._outline import REGION, Outline, leaves_in
from ._pack import Packer, region_of
from ._run import Run, check_new_version, check_version
from ._unpack import Builder, check_pickles, items_of, torch_dtype

__all__ = ["StorageReader", "StorageWriter"]


def _done(value: Any) -> Any:
    future: Any = torch.futures.Future()
    future.set_result(value)
    return future


def _refuse_id(checkpoint_id: object) -> None:
    if checkpoint_id is not None:
        raise InvalidArgument("leave out checkpoint_id: the name and version say what is meant")


def _check_ranks(run: Run, plans: list[Any]) -> None:
    if len(plans) != run.ranks:
        raise InvalidArgument(
            f"the checkpoint has {len(plans)} ranks, but the run {run.ranks}; pass the same group "
            "to perdure.open"
        )


def _array_at(key: str, tensor: object) -> Array:
    try:
        array = array_of(tensor)
    except WrongType as refusal:
        raise WrongType(f"cannot store or load {key!r}: it is {refusal}") from None
    assert array is not None
    return array


class StorageWriter(dcp.StorageWriter):
    """Saves one version. `dcp.save` returns once it is copied, `run.wait` once it is durable."""

    def __init__(
        self, run: Run, name: str, version: SupportsIndex, *, allow_pickle: bool = False
    ) -> None:
        self._run = run
        self._name = name
        self._version = check_new_version(name, version)
        self._allow_pickle = allow_pickle

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: str | os.PathLike[str]) -> bool:
        return False

    def reset(self, checkpoint_id: str | os.PathLike[str] | None = None) -> None:
        _refuse_id(checkpoint_id)

    def set_up_storage_writer(self, is_coordinator: bool, *args: Any, **kwargs: Any) -> None:
        if not kwargs.get("use_collectives", True):
            raise InvalidArgument("Perdure's writer needs use_collectives=True")

    def prepare_local_plan(self, plan: dcp.SavePlan) -> dcp.SavePlan:
        return plan

    def prepare_global_plan(self, plans: list[dcp.SavePlan]) -> list[dcp.SavePlan]:
        _check_ranks(self._run, plans)
        return plans

    def write_data(self, plan: dcp.SavePlan, planner: dcp.SavePlanner) -> Any:
        run = self._run
        with run._guard:
            with run._team.together():
                packer = Packer(self._allow_pickle)
                outline = self._pack(packer, plan, planner)
            run._take(self._name, self._version, [region_of(outline), *packer.regions.values()])
        return _done(
            [WriteResult(item.index, item.tensor_storage_size() or 0, None) for item in plan.items]
        )

    def finish(self, metadata: dcp.Metadata, results: list[list[WriteResult]]) -> None:
        """The ranks' outlines say all that the metadata does, so the version is whole."""

    @staticmethod
    def _pack(packer: Packer, plan: dcp.SavePlan, planner: Any) -> Outline:
        values, tensors = [], []
        for item in plan.items:
            key = item.index.fqn
            if item.type == WriteItemType.BYTE_IO:
                # The planner's own bytes would be a pickle.
                values.append([key, packer.pack(planner.lookup_object(item.index), (key,))])
                continue
            whole = list(item.tensor_data.size)
            box = {"whole": whole, "offset": list(item.tensor_data.chunk.offsets)} if whole else {}
            array = _array_at(key, planner.resolve_data(item))
            tensors.append([key, packer.add_array(array, (key,), box)])
        keys = {item.index.fqn for item in plan.items}
        paths = {key: path for key, path in (plan.planner_data or {}).items() if key in keys}
        parts = {"tensors": tensors, "paths": paths}
        return Outline(["dict", values], packer.leaves, list(packer.leaves), parts)


class StorageReader(dcp.StorageReader):
    """Loads that version, or the newest that is sound, into any number of ranks.

    Making one is collective. It finds and checks the version, and raises NotFound if there is none.
    """

    version: int

    def __init__(
        self,
        run: Run,
        name: str,
        version: SupportsIndex | None = None,
        *,
        allow_pickle: bool = False,
    ) -> None:
        self._run = run
        self._name = name
        self._allow_pickle = allow_pickle
        with (
            run._guard,
            found(
                run._team, name, check_version(name, version), self._read_outlines, loads=False
            ) as outlines,
        ):
            self.version, self._write = run._session.reader.version, run._session.reader.write
        self._outlines = outlines
        self._values = {
            key: (shard, node)
            for shard, outline in outlines.items()
            for key, node in items_of(outline.tree).items()
        }
        self._boxes: dict[str, dict[tuple[int, ...], tuple[int, str]]] = {}
        self._paths: dict[str, tuple[Any, ...]] = {}
        for shard, outline in outlines.items():
            assert outline.parts is not None
            self._paths |= {key: tuple(path) for key, path in outline.parts["paths"].items()}
            for key, region in outline.parts["tensors"]:
                boxes = self._boxes.setdefault(key, {})
                offset = tuple(outline.leaves[region].get("offset", ()))
                # An empty box may start where another does.
                if offset not in boxes or size_of(outline.leaves[region]):
                    boxes[offset] = (shard, region)

    def _read_outlines(self) -> dict[int, Outline]:
        team, reader = self._run._team, self._run._session.reader
        reader.inspect()
        mine = reader.read_from_each(REGION, range(team.rank, reader.ranks, team.size))
        gathered = team.gather_all([[shard, data.hex()] for shard, data in mine.items()])
        outlines = {
            shard: Outline.decode(bytes.fromhex(text)) for part in gathered for shard, text in part
        }
        if len(outlines) < reader.ranks or any(one.parts is None for one in outlines.values()):
            raise Mismatch("it wasn't saved through perdure.dcp, so load it with Run.load")
        return outlines

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: str | os.PathLike[str]) -> bool:
        return False

    def reset(self, checkpoint_id: str | os.PathLike[str] | None = None) -> None:
        _refuse_id(checkpoint_id)

    def read_metadata(self) -> dcp.Metadata:
        entries: dict[str, Any] = {key: dcp_metadata.BytesStorageMetadata() for key in self._values}
        for key, boxes in self._boxes.items():
            leaves = {at: self._outlines[shard].leaves[name] for at, (shard, name) in boxes.items()}
            leaf = next(iter(leaves.values()))
            entries[key] = dcp_metadata.TensorStorageMetadata(
                dcp_metadata.TensorProperties(dtype=self._dtype_of(leaf)),
                torch.Size(leaf.get("whole", ())),
                [
                    dcp_metadata.ChunkStorageMetadata(torch.Size(at), torch.Size(box["shape"]))
                    for at, box in leaves.items()
                ],
            )
        return dcp.Metadata(entries, planner_data=self._paths)

    def set_up_storage_reader(self, metadata: dcp.Metadata, is_coordinator: bool) -> None:
        pass

    def prepare_local_plan(self, plan: dcp.LoadPlan) -> dcp.LoadPlan:
        return plan

    def prepare_global_plan(self, plans: list[dcp.LoadPlan]) -> list[dcp.LoadPlan]:
        _check_ranks(self._run, plans)
        return plans

    def read_data(self, plan: dcp.LoadPlan, planner: dcp.LoadPlanner) -> Any:
        run = self._run

        def examine() -> None:
            if run._session.reader.write != self._write:
                raise Mismatch("it has been saved anew since the reader was made")
            run._session.reader.read_from_each(REGION, [0] * (run.rank == 0))

        with run._guard, found(run._team, self._name, self.version, examine):
            requests: list[tuple[int, _native.Region, bool]] = []
            with run._team.together():
                endings = [
                    (
                        self._ask_for_value
                        if item.type == LoadItemType.BYTE_IO
                        else self._ask_for_box
                    )(item, planner, requests)
                    for item in plan.items
                ]
            run._session.reader.transfer(requests, fills=True)
            for ending in endings:
                ending()
        return _done(None)

    @staticmethod
    def _dtype_of(leaf: Leaf) -> Any:
        return torch_dtype(str(leaf.get("dtype", leaf["type"])))

    def _ask_for_value(self, item: Any, planner: Any, requests: list[Any]) -> Any:
        key = item.storage_index.fqn
        shard, node = self._values[key]
        outline = self._outlines[shard]
        if not self._allow_pickle:
            check_pickles(node, (key,))
        flats = {name: _native.allocate(size_of(outline.leaves[name])) for name in leaves_in(node)}
        for name, flat in flats.items():
            region = _native.region(name, outline.leaves[name], _native.Memory(flat), None)
            requests.append((shard, region, False))

        def end() -> None:
            # The planner wants a pickle, which is made here of checked values and never stored.
            stream = io.BytesIO()
            torch.save(Builder(outline, flats).build(node), stream)
            stream.seek(0)
            planner.load_bytes(item, stream)

        return end

    def _ask_for_box(self, item: Any, planner: Any, requests: list[Any]) -> Any:
        key = item.storage_index.fqn
        start = tuple(item.storage_index.offset or ())
        shard, name = self._boxes[key][start]
        leaf = self._outlines[shard].leaves[name] | {"shape": list(item.lengths)}
        if start:
            leaf["offset"] = [a + b for a, b in zip(start, item.storage_offsets, strict=True)]
        target = planner.resolve_tensor(item).detach()
        is_direct = target.dtype == self._dtype_of(leaf) and _array_at(key, target).is_direct
        landing = (
            target
            if is_direct
            else torch.empty(item.lengths, dtype=self._dtype_of(leaf), device="cpu")
        )
        if size_of(leaf):
            requests.append((shard, _array_at(key, landing).region(name, leaf=leaf), False))

        def end() -> None:
            if not is_direct:
                target.copy_(landing)
            planner.commit_tensor(item, target)

        return end
