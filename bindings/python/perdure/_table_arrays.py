"""From what users give as ids, bags and values to arrays that the native side can trust."""

import sys
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from . import _native
from ._errors import InvalidArgument

Floats = npt.NDArray[np.float32]
Ids = npt.NDArray[np.int64]
Mode = Literal["sum", "mean"]


def _on_host(value: Any, what: str) -> npt.NDArray[Any]:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        value = value.detach()
        return np.asarray((value.float() if value.is_floating_point() else value).cpu().numpy())
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InvalidArgument(f"{what} are no array: {error}") from None


def ids_of(value: object, what: str = "ids") -> Ids:
    array = _on_host(value, what)
    if array.size and array.dtype.kind not in "iu":
        raise InvalidArgument(f"{what} must be integers, not {array.dtype}")
    if array.size and array.dtype == np.uint64 and (most := int(array.max())) >= 2**63:
        raise InvalidArgument(f"{what} are out of range: one is {most}")
    return array.astype(np.int64, order="C", copy=False)


def floats_of(value: object, shape: tuple[int, ...], what: str) -> Floats:
    array = _on_host(value, what)
    if array.dtype.kind not in "fiu":
        raise InvalidArgument(f"{what} must be real numbers, not {array.dtype}")
    if array.shape != shape:
        raise InvalidArgument(f"{what} must have the shape {shape}, not {array.shape}")
    return array.astype(np.float32, order="C", copy=False)


def bags_of(ids: object, offsets: object, weights: object, mode: Mode) -> tuple[_native.Bags, int]:
    """And how many they are. Without offsets, each row of 2-D ids is a bag, or each of 1-D ids."""
    if mode not in ("sum", "mean"):
        raise InvalidArgument(f'mode must be "sum" or "mean", not {mode!r}')
    items = ids_of(ids)
    starts = None if offsets is None else ids_of(offsets, "offsets")
    if starts is None and items.ndim == 2:
        starts = np.arange(len(items), dtype=np.int64) * items.shape[1]
    elif items.ndim != 1 or (starts is not None and starts.ndim != 1):
        raise InvalidArgument(
            "bags are 2-D ids, or 1-D ids with 1-D offsets; these ids have the shape "
            f"{items.shape}, and the offsets {None if starts is None else starts.shape}"
        )
    factors = None if weights is None else floats_of(weights, items.shape, "the weights")
    count = len(items if starts is None else starts)
    return _native.Bags(items, starts, factors, mode == "mean"), count
