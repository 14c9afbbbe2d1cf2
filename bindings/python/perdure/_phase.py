"""Marks phases for `perdure profile record`."""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator


@functools.cache
def _recorder() -> Callable[[bytes | None], object]:
    # PyDLL keeps the interpreter's lock, so a mark doesn't hand it to another thread.
    mark = getattr(ctypes.PyDLL(None), "perdure_recorder_phase", None)
    if mark is None:
        return lambda name: None
    mark.argtypes = [ctypes.c_char_p]
    mark.restype = None
    return mark  # type: ignore[no-any-return]


@contextlib.contextmanager
def phase(name: str) -> Iterator[None]:
    """Names a span of this thread's time in a profile. Also a decorator; phases nest.

    It does nothing unless the program runs under `perdure profile record`.
    """
    mark = _recorder()
    mark(name.encode(errors="replace"))
    try:
        yield
    finally:
        mark(None)
