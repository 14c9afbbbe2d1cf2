"""A job's ranks, over mpi4py or torch.distributed.

Each gets a communicator of its own, since reductions stay in progress between Perdure's calls.
"""

import itertools
import sys
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from ._errors import InvalidArgument

Pending = Callable[[bool], list[int] | None]
"""Gives a reduction's results, or None if it hasn't ended and isn't to be waited for."""

_LARGEST_MESSAGE = 1 << 30
_SIGN = np.uint64(1 << 63)


class Ranks(Protocol):
    """The methods of C++'s Group. `sizes` and `whole` mean something only on rank 0."""

    rank: int
    size: int

    def start_reduce(self, values: bytes, minimum: bool) -> Pending: ...
    def broadcast(self, data: memoryview, root: int) -> None: ...
    def gather(self, mine: memoryview, whole: memoryview, sizes: list[int]) -> None: ...
    def scatter(self, mine: memoryview, whole: memoryview, sizes: list[int]) -> None: ...
    def close(self) -> None: ...


def _starts(sizes: list[int]) -> list[int]:
    return [0, *itertools.accumulate(sizes)][: len(sizes)]


class _Signed:
    """PyTorch has no unsigned 64-bit minimum, and some MPIs get theirs wrong."""

    def __init__(self, values: bytes, minimum: bool) -> None:
        self._flip = _SIGN if minimum else np.uint64(0)
        self.array = (np.frombuffer(values, np.uint64) ^ self._flip).view(np.int64)

    def results(self) -> list[int]:
        return [int(value) for value in self.array.view(np.uint64) ^ self._flip]


class _MpiRanks:
    def __init__(self, mpi: Any, communicator: Any) -> None:
        self._mpi = mpi
        self._comm = communicator.Dup()
        self._unfinished: dict[int, _Signed] = {}  # MPI writes to them until they end.
        self.rank: int = self._comm.Get_rank()
        self.size: int = self._comm.Get_size()

    def _check_running(self) -> None:
        if self._mpi.Is_finalized():
            raise RuntimeError("MPI has been finalized")

    def start_reduce(self, values: bytes, minimum: bool) -> Pending:
        self._check_running()
        signed = _Signed(values, minimum)
        operation = self._mpi.MIN if minimum else self._mpi.BAND
        request = self._comm.Iallreduce(self._mpi.IN_PLACE, signed.array, operation)
        self._unfinished[id(signed)] = signed

        def poll(block: bool) -> list[int] | None:
            self._check_running()
            if block:
                request.Wait()
            elif not request.Test():
                return None
            self._unfinished.pop(id(signed), None)
            return signed.results()

        return poll

    def broadcast(self, data: memoryview, root: int) -> None:
        for start in range(0, len(data), _LARGEST_MESSAGE):
            self._comm.Bcast([data[start : start + _LARGEST_MESSAGE], self._mpi.BYTE], root)

    def _parts(self, whole: memoryview, sizes: list[int]) -> list[Any] | None:
        return [whole, (sizes, _starts(sizes)), self._mpi.BYTE] if self.rank == 0 else None

    def gather(self, mine: memoryview, whole: memoryview, sizes: list[int]) -> None:
        self._comm.Gatherv([mine, self._mpi.BYTE], self._parts(whole, sizes))

    def scatter(self, mine: memoryview, whole: memoryview, sizes: list[int]) -> None:
        self._comm.Scatterv(self._parts(whole, sizes), [mine, self._mpi.BYTE])

    def close(self) -> None:
        self._comm.Free()


class _TorchRanks:
    def __init__(self, dist: Any, group: Any) -> None:
        self._dist = dist
        self._members: list[int] = sorted(dist.get_process_group_ranks(group))
        # Gloo, whatever the group's own back end, since all that is said is in the host's memory.
        is_some = len(self._members) < dist.get_world_size()
        self._group = dist.new_group(
            self._members, backend="gloo", use_local_synchronization=is_some
        )
        self.rank: int = dist.get_rank(self._group)
        self.size = len(self._members)

    @staticmethod
    def _tensor(array: Any) -> Any:
        return sys.modules["torch"].from_numpy(np.asarray(array))

    def start_reduce(self, values: bytes, minimum: bool) -> Pending:
        signed = _Signed(values, minimum)
        operation = self._dist.ReduceOp.MIN if minimum else self._dist.ReduceOp.BAND
        work = self._dist.all_reduce(self._tensor(signed.array), operation, self._group, True)

        def poll(block: bool) -> list[int] | None:
            if not block and not work.is_completed():
                return None
            work.wait()
            return signed.results()

        return poll

    def broadcast(self, data: memoryview, root: int) -> None:
        for start in range(0, len(data), _LARGEST_MESSAGE):
            part = self._tensor(data[start : start + _LARGEST_MESSAGE])
            self._dist.broadcast(part, self._members[root], self._group)

    def _with_rank_0(
        self, mine: memoryview, whole: memoryview, sizes: list[int], at_root: Any, elsewhere: Any
    ) -> None:
        if self.rank != 0 and len(mine):
            elsewhere(self._tensor(mine), self._members[0], self._group)
        for rank, (start, size) in enumerate(zip(_starts(sizes), sizes, strict=True)):
            if self.rank == 0 and rank != 0 and size:
                at_root(self._tensor(whole[start : start + size]), self._members[rank], self._group)

    def gather(self, mine: memoryview, whole: memoryview, sizes: list[int]) -> None:
        if self.rank == 0:
            whole[: len(mine)] = mine
        self._with_rank_0(mine, whole, sizes, self._dist.recv, self._dist.send)

    def scatter(self, mine: memoryview, whole: memoryview, sizes: list[int]) -> None:
        if self.rank == 0:
            mine[:] = whole[: len(mine)]
        self._with_rank_0(mine, whole, sizes, self._dist.send, self._dist.recv)

    def close(self) -> None:
        self._dist.destroy_process_group(self._group)


def ranks_of(group: object) -> Ranks | None:
    if group is None:
        return None
    mpi: Any = sys.modules.get("mpi4py.MPI")
    if mpi is not None and isinstance(group, mpi.Intracomm) and group != mpi.COMM_NULL:
        return _MpiRanks(mpi, group)
    dist: Any = sys.modules.get("torch.distributed")
    if dist is not None and dist.is_available() and isinstance(group, dist.ProcessGroup):
        return _TorchRanks(dist, group)
    raise InvalidArgument(
        "group must be an mpi4py communicator or a torch.distributed group that has this process, "
        f"such as MPI.COMM_WORLD or torch.distributed.group.WORLD, not {group!r}"
    )
