"""Checkpoints at memory speed for numpy and PyTorch, and a cache for the models of a search.

    with perdure.open("run-a") as run:
        run.save("train", step, state)
        state = run.load("train")

`perdure.dcp` plugs into torch.distributed.checkpoint, and `perdure.lightning` into Lightning.
`perdure.nn` has an EmbeddingBag whose table recovers to the last batch.
"""

from ._errors import (
    Busy,
    Damaged,
    Denied,
    EarlierFailure,
    Error,
    Exists,
    InvalidArgument,
    Mismatch,
    NoSpace,
    NotFound,
    StorageError,
    Timeout,
    Unsupported,
    WrongState,
    WrongType,
)
from ._far import FarArray
from ._heap import Heap, MemoryClass, Residence, memory_classes
from ._models import Model, ModelCache
from ._native import version as __version__
from ._pack import Replicated
from ._phase import phase
from ._pool import Pool, Publication, Publisher, Subscriber
from ._run import Comparison, Run, open
from ._stores import Diff, RegionDiff, Version, diff, ls
from ._table import SGD, RowwiseAdagrad, Table
from ._table_group import TableGroup

__all__ = [
    "SGD",
    "Busy",
    "Comparison",
    "Damaged",
    "Denied",
    "Diff",
    "EarlierFailure",
    "Error",
    "Exists",
    "FarArray",
    "Heap",
    "InvalidArgument",
    "MemoryClass",
    "Mismatch",
    "Model",
    "ModelCache",
    "NoSpace",
    "NotFound",
    "Pool",
    "Publication",
    "Publisher",
    "RegionDiff",
    "Replicated",
    "Residence",
    "RowwiseAdagrad",
    "Run",
    "StorageError",
    "Subscriber",
    "Table",
    "TableGroup",
    "Timeout",
    "Unsupported",
    "Version",
    "WrongState",
    "WrongType",
    "__version__",
    "diff",
    "ls",
    "memory_classes",
    "open",
    "phase",
]
