"""An array as the bytes of an object in a pool: a .npy file, or with `raw` only its elements.

numpy's own reader and writer are for streams, and would copy every array once more.
"""

import ast
import math
from typing import Any

import numpy as np
import numpy.typing as npt
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from . import _native
from ._errors import InvalidArgument, Mismatch, Unsupported, WrongType

Flat = npt.NDArray[np.uint8]

_MAGIC = b"\x93NUMPY"
_ALIGNMENT = 64
# Parsing a Python literal takes many times its size in memory.
_LONGEST_HEADER = 65535
# By version: the bytes that hold the header's length, and its encoding.
_FORMATS = {b"\x01\x00": (2, "latin1"), b"\x02\x00": (4, "latin1"), b"\x03\x00": (4, "utf-8")}


def _as_array(key: str, value: object) -> npt.NDArray[Any]:
    if isinstance(value, bytes):
        return np.frombuffer(value, np.uint8)
    if isinstance(value, np.ma.MaskedArray):
        raise WrongType(f"{key!r} would lose its mask; store its data and its mask apart")
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise WrongType(f"{key!r} can't be made a numpy array: {error}") from None
    if array.dtype.hasobject:
        raise WrongType(f"{key!r} holds Python objects, which can't leave this process")
    return array


def _header_of(key: str, array: npt.NDArray[Any], is_fortran: bool) -> bytes:
    try:
        descr = dtype_to_descr(array.dtype)
        is_faithful = descr_to_dtype(descr) == array.dtype
    except (TypeError, ValueError):
        is_faithful = False
    if not is_faithful:
        raise WrongType(
            f"{key!r} is of {array.dtype}, which a .npy header can't name; store it with raw=True"
        )
    text = repr({"descr": descr, "fortran_order": is_fortran, "shape": array.shape})
    version = b"\x01\x00" if text.isascii() else b"\x03\x00"
    width, encoding = _FORMATS[version]
    body = text.encode(encoding)
    body += b" " * (-(len(_MAGIC + version) + width + len(body) + 1) % _ALIGNMENT) + b"\n"
    if len(body) > _LONGEST_HEADER:
        raise WrongType(f"{key!r} has too many fields for a header; store it with raw=True")
    return _MAGIC + version + len(body).to_bytes(width, "little") + body


def encode(key: str, value: object, raw: bool) -> Flat:
    """A copy, which no other thread can change between its hash and its transfer."""
    array = _as_array(key, value)
    is_fortran = not raw and array.flags.f_contiguous and not array.flags.c_contiguous
    header = b"" if raw else _header_of(key, array, is_fortran)
    flat = _native.allocate(len(header) + array.nbytes)
    flat[: len(header)] = np.frombuffer(header, np.uint8)
    if array.nbytes > 0:
        # As plain bytes, since numpy copies a record by its fields and leaves out the padding.
        cell = np.dtype((np.void, array.itemsize))
        cells = flat[len(header) :].view(cell)
        cells.reshape(array.shape, order="F" if is_fortran else "C")[...] = array.view(cell)
    return flat


def raw_dtype(raw: npt.DTypeLike | None) -> np.dtype[Any] | None:
    if raw is None:
        return None
    try:
        dtype = np.dtype(raw)
    except (TypeError, ValueError):
        raise InvalidArgument(f"raw is the dtype of the stored elements, not {raw!r}") from None
    if dtype.hasobject or dtype.itemsize == 0:
        raise InvalidArgument(f"raw is a dtype of plain data with a size, not {dtype}")
    return dtype


def _split(key: str, flat: Flat) -> tuple[bytes, str, Flat]:
    """The header, its encoding and the elements."""
    lead = flat[:12].tobytes()
    if not lead.startswith(_MAGIC) or len(lead) < 12:
        raise Mismatch(f"{key!r} has no .npy header; name its elements, as in raw=numpy.float64")
    if lead[6:8] not in _FORMATS:
        raise Unsupported(f"{key!r} has a .npy header of version {lead[6]}.{lead[7]}")
    width, encoding = _FORMATS[lead[6:8]]
    start, length = 8 + width, int.from_bytes(lead[8 : 8 + width], "little")
    if length > min(_LONGEST_HEADER, flat.size - start):
        raise Mismatch(f"{key!r} has a .npy header of {length} bytes, which is too long")
    return flat[start : start + length].tobytes(), encoding, flat[start + length :]


def decode(key: str, flat: Flat, raw: np.dtype[Any] | None) -> npt.NDArray[Any]:
    """A view of `flat`."""
    if raw is not None:
        if flat.size % raw.itemsize != 0:
            raise Mismatch(f"{key!r} has {flat.size} bytes, which are no whole number of {raw}")
        return np.ndarray((flat.size // raw.itemsize,), raw, flat)

    header, encoding, cells = _split(key, flat)
    try:
        fields = ast.literal_eval(header.decode(encoding))
        dtype, shape = descr_to_dtype(fields["descr"]), fields["shape"]
        if dtype.hasobject:
            raise ValueError("it holds pickled objects")
        if not all(isinstance(extent, int) and extent >= 0 for extent in shape):
            raise ValueError(f"its shape is {shape}")
        if math.prod(shape) * dtype.itemsize != cells.size:
            raise ValueError(f"{cells.size} bytes don't make {shape} of {dtype}")
        return np.ndarray(shape, dtype, cells, order="F" if fields["fortran_order"] else "C")
    except (LookupError, MemoryError, RecursionError, SyntaxError, TypeError, ValueError) as error:
        raise Mismatch(f"{key!r} is no .npy file that can be read: {error}") from None
