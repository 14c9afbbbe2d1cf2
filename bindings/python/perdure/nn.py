"""An `EmbeddingBag` for PyTorch whose weights are a `perdure.Table`.

bag = perdure.nn.EmbeddingBag(group["user"], perdure.RowwiseAdagrad(lr=0.05), mode="sum")
loss_of(bag(ids, offsets)).backward()   # the table's gradients join the open batch
group.commit()                          # the table takes its step
"""

import collections
import operator
from typing import Any, Literal, SupportsIndex, cast

import torch

from ._errors import InvalidArgument
from ._table import Optimizer, Table, check_optimizer
from ._table_arrays import Mode

__all__ = ["EmbeddingBag"]

_Bags = tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]
"""1-D ids, offsets, and weights."""


class _Pooling(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, anchor: torch.Tensor, module: "EmbeddingBag", bags: _Bags) -> Any:
        # Copies, since the caller may reuse its tensors before the backward pass.
        ids, offsets, weights = (
            part if part is None else part.to("cpu", copy=True) for part in bags
        )
        context.anchor, context.module, context.bags = anchor, module, (ids, offsets, weights)
        pooled = module.table.pool(ids, offsets, weights, mode=cast(Mode, module.mode))
        return torch.from_numpy(pooled).to(bags[0].device)

    @staticmethod
    def backward(context: Any, gradients: torch.Tensor) -> Any:
        module = context.module
        module.table.descend(module.optimizer, gradients, *context.bags, mode=module.mode)
        return torch.zeros_like(context.anchor), None, None


class EmbeddingBag(torch.nn.Module):
    """It is called like `torch.nn.EmbeddingBag`, and gives its result on the device of `input`.

    The table stays on the host or in its pool, and takes its optimizer's step when its group
    commits. Its one parameter is empty, and says whether the table is frozen.
    """

    def __init__(
        self,
        table: Table,
        optimizer: Optimizer | None,
        *,
        mode: Literal["sum", "mean", "max"] = "mean",
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(table, Table):
            raise InvalidArgument(f"give a perdure.Table, not {table!r}")
        if optimizer is not None:
            check_optimizer(optimizer)
        if mode not in ("sum", "mean", "max"):
            raise InvalidArgument(f'mode must be "sum", "mean" or "max", not {mode!r}')
        if padding_idx is not None and not -table.rows <= padding_idx < table.rows:
            raise InvalidArgument(f"padding_idx {padding_idx} is not among the {table.rows} rows")
        self.anchor = torch.nn.Parameter(torch.empty(0), requires_grad=optimizer is not None)
        self._prepared: collections.deque[int] = collections.deque(maxlen=8)
        self.table = table
        self.optimizer = optimizer
        self.mode = mode
        self.include_last_offset = include_last_offset
        self.padding_idx = None if padding_idx is None else padding_idx % table.rows
        self.num_embeddings = table.rows
        self.embedding_dim = table.dim

    def extra_repr(self) -> str:
        return f"{self.table.name}: {self.table.rows}, {self.table.dim}, mode={self.mode!r}"

    def prepare(
        self,
        batch: SupportsIndex,
        input: torch.Tensor,
        offsets: torch.Tensor | None = None,
        per_sample_weights: torch.Tensor | None = None,
    ) -> None:
        """Says what `forward` will be called with in one of the next three batches."""
        self.table.prepare(batch, *self._bags(input, offsets, per_sample_weights))
        self._prepared.append(operator.index(batch))

    def forward(
        self,
        input: torch.Tensor,
        offsets: torch.Tensor | None = None,
        per_sample_weights: torch.Tensor | None = None,
    ) -> Any:
        bags = self._bags(input, offsets, per_sample_weights)
        learns = (
            self.optimizer is not None and self.anchor.requires_grad and torch.is_grad_enabled()
        )
        if learns and self.table.batch + 1 not in self._prepared:
            self.table.prepare(self.table.batch + 1, bags[0])  # For their old values to be logged.
        if self.mode == "max" or (bags[2] is not None and bags[2].requires_grad):
            return self._pool_in_torch(*bags, self.optimizer if learns else None)
        return _Pooling.apply(self.anchor if learns else self.anchor.detach(), self, bags)

    def _bags(
        self, ids: torch.Tensor, offsets: torch.Tensor | None, weights: torch.Tensor | None
    ) -> _Bags:
        if weights is not None and (self.mode != "sum" or weights.shape != ids.shape):
            raise InvalidArgument('per_sample_weights need mode="sum", and the shape of the input')
        if ids.dim() == 2 and offsets is None:
            offsets = torch.arange(len(ids), device=ids.device) * ids.shape[1]
        elif ids.dim() != 1 or offsets is None or offsets.dim() != 1:
            raise InvalidArgument(
                f"the input must be 2-D, or 1-D with 1-D offsets; it is {tuple(ids.shape)}, "
                + ("with none" if offsets is None else f"with offsets of {tuple(offsets.shape)}")
            )
        elif self.include_last_offset:
            if len(offsets) == 0 or offsets[-1] != len(ids):
                raise InvalidArgument(f"the last offset must be {len(ids)}, the size of the input")
            offsets = offsets[:-1]
        ids, weights = ids.reshape(-1), weights if weights is None else weights.reshape(-1)
        if self.padding_idx is None:
            return ids, offsets, weights
        if ((offsets < 0) | (offsets > len(ids))).any():
            raise InvalidArgument(f"the offsets must be from 0 to the {len(ids)} ids")
        kept = ids != self.padding_idx
        kept_before = torch.nn.functional.pad(kept.cumsum(0), (1, 0))
        return ids[kept], kept_before[offsets], weights if weights is None else weights[kept]

    def _pool_in_torch(
        self,
        ids: torch.Tensor,
        offsets: torch.Tensor,
        weights: torch.Tensor | None,
        optimizer: Optimizer | None,
    ) -> Any:
        """Where the backward pass needs the rows themselves."""
        distinct, places = ids.unique(return_inverse=True)
        rows = torch.from_numpy(self.table.lookup(distinct)).to(ids.device)
        if optimizer is not None:
            rows.requires_grad_()
            rows.register_hook(lambda gradients: self.table.descend(optimizer, gradients, distinct))
        return torch.nn.functional.embedding_bag(
            places, rows, offsets.long(), mode=self.mode, per_sample_weights=weights
        )
