"""Arrays of numpy, PyTorch and other DLPack libraries, as contiguous bytes and back.

A leaf describes a region: its `type`, the `size` of an element, and its `shape`. It may have a
`dtype` where the type doesn't say all, and the `order` of its axes in memory, outermost first.
"""

import ast
import functools
import importlib
import math
import sys
from collections.abc import Hashable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _native
from ._errors import WrongType

Leaf = dict[str, Any]
Flat = npt.NDArray[np.uint8]

_TYPES = {"bool", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_HOST_DEVICES = (1, 3)  # DLPack's numbers.
_CUDA_DEVICES = (2, 13)


def size_of(leaf: Leaf) -> int:
    return int(leaf["size"] * math.prod(leaf["shape"]))


def describe(leaf: Leaf) -> str:
    return f"{leaf.get('dtype', leaf['type'])}{list(leaf['shape'])}"


def _order_of(shape: Sequence[int], strides: Sequence[int], unit: int) -> dict[str, list[int]]:
    """Only an array without gaps has one worth keeping."""
    order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
    for axis in reversed(order):
        if shape[axis] != 1 and strides[axis] != unit:
            return {}
        unit *= shape[axis]
    return {"order": order}


def _describe_dtype(dtype: np.dtype[Any]) -> str:
    try:
        return repr(np.lib.format.dtype_to_descr(dtype))
    except ValueError:
        raise WrongType("an array whose fields overlap or are out of order") from None


def _inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _import(name: str, need: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise WrongType(f"{need} takes {name}, which isn't installed") from error


def import_torch() -> Any:
    return _import("torch", "loading a tensor")


class Array:
    """An array of the application's."""

    library: str
    leaf: Leaf
    size: int
    """In bytes."""
    identity: Hashable
    """Equal for two views of the same elements."""
    is_direct: bool
    """Whether its own memory has the region's bytes."""
    stream: int | None = None

    def memory(self, copy: bool) -> _native.Memory:
        """Its own memory if that is direct and no copy is asked for."""
        raise NotImplementedError

    def is_writable(self) -> bool:
        raise NotImplementedError

    def assign(self, flat: Flat) -> None:
        self.region("array").copy_from(_native.Memory(flat))

    def region(self, name: str, copy: bool = False, leaf: Leaf | None = None) -> _native.Region:
        memory = self.memory(copy) if self.size else None
        return _native.region(name, leaf or self.leaf, memory, self.stream)


class _Numpy(Array):
    library = "numpy"

    def __init__(self, array: npt.NDArray[Any]) -> None:
        dtype = array.dtype
        if dtype.hasobject or dtype.itemsize == 0:
            raise WrongType(f"an array of dtype {dtype}")
        self._array = array
        self.size = array.nbytes
        name = dtype.name if dtype.name in _TYPES else "opaque"
        self._stored = dtype if name == "opaque" else dtype.newbyteorder("=")
        self.leaf = {"type": name, "size": dtype.itemsize, "shape": list(array.shape)}
        if dtype.type.__module__ == "ml_dtypes":
            self.leaf |= {"dtype": dtype.name} if name == "opaque" else {}
        elif name == "opaque" or not dtype.isnative:
            self.leaf["dtype"] = _describe_dtype(dtype)
        if not array.flags.c_contiguous:
            self.leaf |= _order_of(array.shape, array.strides, dtype.itemsize)
        self.is_direct = array.flags.c_contiguous and self._stored == dtype
        self.identity = (array.__array_interface__["data"][0], dtype, array.shape, array.strides)

    def memory(self, copy: bool) -> _native.Memory:
        array = self._array.astype(self._stored, order="C", copy=copy, subok=False)
        return _native.Memory(array.reshape(-1).view(np.uint8))

    def is_writable(self) -> bool:
        return self._array.flags.writeable

    def assign(self, flat: Flat) -> None:
        self._array[...] = flat.view(self._stored).reshape(self._array.shape)


@functools.lru_cache(maxsize=4096)
def _torch_leaf(dtype: Any, size: int, shape: Sequence[int]) -> tuple[Leaf, int]:
    """With its bytes. All tensors of that type and shape share it, so it must not be changed."""
    name = str(dtype).removeprefix("torch.")
    leaf = {"type": name, "size": size, "shape": list(shape)}
    if name not in _TYPES:
        leaf |= {"type": "opaque", "dtype": name}
    return leaf, size_of(leaf)


class _Torch(Array):
    """Training stalls while each tensor of its state passes through here."""

    library = "torch"

    def __init__(self, torch: Any, tensor: Any) -> None:
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
            hint = "; save it through perdure.dcp" if hasattr(tensor, "placements") else ""
            raise WrongType(f"a tensor of class {type(tensor).__qualname__}{hint}")
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
            raise WrongType("a sparse, quantized or nested tensor")
        if tensor.is_meta:
            raise WrongType("a tensor on the meta device, which has no values")
        self._torch = torch
        self.tensor = tensor
        dtype, shape, is_cpu = tensor.dtype, tensor.shape, tensor.is_cpu
        self.leaf, self.size = _torch_leaf(dtype, tensor.element_size(), shape)
        strides = None if tensor.is_contiguous() else tensor.stride()
        if strides:
            self.leaf = self.leaf | _order_of(shape, strides, 1)
        is_cuda = not is_cpu and tensor.is_cuda and not torch.version.hip
        if is_cuda:
            self.stream = torch.cuda.current_stream(tensor.device).cuda_stream
        is_conj, is_neg = tensor.is_conj(), tensor.is_neg()
        self.is_direct = (is_cpu or is_cuda) and not (strides or is_conj or is_neg)
        device = None if is_cpu else tensor.device
        self.identity = (tensor.data_ptr(), device, dtype, shape, strides, is_conj, is_neg)

    def memory(self, copy: bool) -> _native.Memory:
        tensor = self.tensor.detach()
        if copy or not self.is_direct:
            # On the host, since all of a state's copies exist at once, and a GPU may have no room.
            tensor = self._torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor)
        if self.leaf["type"] == "opaque":
            # A contiguous tensor of one element may have any stride, which `view` refuses.
            tensor = tensor.as_strided((tensor.numel(),), (1,)).view(self._torch.uint8)
        return _native.Memory(self._torch.utils.dlpack.to_dlpack(tensor))

    def is_writable(self) -> bool:
        steps = zip(self.tensor.shape, self.tensor.stride(), strict=True)
        return not any(length > 1 and stride == 0 for length, stride in steps)

    def assign(self, flat: Flat) -> None:
        with self._torch.inference_mode():
            self.tensor.detach().copy_(to_torch(self.leaf | {"order": None}, flat))


class _Foreign(Array):
    """It comes back as numpy's."""

    library = "numpy"

    def __init__(self, array: Any) -> None:
        try:
            device = int(array.__dlpack_device__()[0])
        except BufferError as error:
            raise WrongType("an array that isn't on one device") from error
        self._is_on_host = device in _HOST_DEVICES
        if not self._is_on_host and device not in _CUDA_DEVICES:
            raise WrongType("an array on a device that is neither the host nor CUDA")
        try:
            # The copy comes after all of the GPU's work, but JAX may not have queued that yet, so
            # the library must be left to synchronize.
            memory = _native.Memory(array if self._is_on_host else array.__dlpack__(stream=None))
        except (BufferError, TypeError) as error:
            raise WrongType("an array that DLPack can't describe") from error
        self._memory = memory
        self._array = array
        self.leaf = {"type": memory.type, "size": memory.size, "shape": memory.shape}
        self.size = size_of(self.leaf)
        self.is_direct = memory.is_contiguous or 0 in memory.shape
        if not memory.type or not (self.is_direct or self._is_on_host):
            raise WrongType("an array of an unknown type, or a strided one on a GPU")
        self.identity = (memory.address, memory.type, *memory.shape, *memory.strides)

    def memory(self, copy: bool) -> _native.Memory:
        if self.is_direct and not copy:
            return self._memory
        if not self._is_on_host:
            raise WrongType("a GPU array of another library than the optimizer's")
        own = self._memory
        interface = {
            "version": 3,
            "data": (own.address, True),
            "typestr": f"|V{own.size}",
            "shape": tuple(own.shape),
            "strides": tuple(stride * own.size for stride in own.strides),
        }
        view = np.array(SimpleNamespace(__array_interface__=interface), order="C")
        return _native.Memory(view.reshape(-1).view(np.uint8))

    def is_writable(self) -> bool:
        # DLPack doesn't tell of a library whose arrays never change, such as JAX.
        return self.is_direct and type(self._array).__module__.startswith("cupy")


def array_of(value: object) -> Array | None:
    """None if it is no array at all. The message of a WrongType says what it is instead."""
    if isinstance(value, np.ndarray):
        if type(value) not in (np.ndarray, np.memmap):
            raise WrongType(f"an array of class {type(value).__qualname__}")
        return _Numpy(value)
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return _Torch(torch, value)
    return _Foreign(value) if hasattr(type(value), "__dlpack_device__") else None


def _numpy_dtype(leaf: Leaf) -> np.dtype[Any]:
    name = str(leaf.get("dtype", leaf["type"]))
    if name[0] in "'[":
        return np.dtype(np.lib.format.descr_to_dtype(ast.literal_eval(name)))
    if name == "opaque":
        return np.dtype(np.uint8 if leaf["size"] == 1 else f"V{leaf['size']}")
    if name in _TYPES and name != "bfloat16":
        return np.dtype(name)
    kind: type[np.generic] = getattr(_import("ml_dtypes", f"a numpy array of {name}"), name)
    return np.dtype(kind)


def to_numpy(leaf: Leaf, flat: Flat) -> npt.NDArray[Any]:
    dtype = _numpy_dtype(leaf)
    stored = dtype if leaf["type"] == "opaque" else dtype.newbyteorder("=")
    array = flat.view(stored).reshape(leaf["shape"]).astype(dtype, copy=False)
    if order := leaf.get("order"):
        return np.ascontiguousarray(array.transpose(order)).transpose(_inverse(order))
    return array


def to_torch(leaf: Leaf, flat: Flat) -> Any:
    torch = import_torch()
    dtype = getattr(torch, str(leaf.get("dtype", leaf["type"])))
    if not flat.size:
        return torch.empty(leaf["shape"], dtype=dtype, device="cpu")
    tensor = torch.from_numpy(flat).view(dtype).reshape(leaf["shape"])
    if order := leaf.get("order"):
        tensor = tensor.permute(order).contiguous().permute(_inverse(order))
    return tensor.detach()
