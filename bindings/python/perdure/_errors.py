"""What Perdure raises."""


class Error(Exception):
    """The base of all. Its message says what failed, on what, and why."""

    path: str = ""
    """The file concerned, if there is one."""


class InvalidArgument(Error, ValueError):
    """A bad name, number or setting."""


class WrongType(Error, TypeError):
    """An object that can't be stored or loaded into, or that needs `allow_pickle`."""


class WrongState(Error, RuntimeError):
    """A call after `close`, from a forked child, or from inside another call."""


class NotFound(Error, LookupError):
    """There is no such store, version, model or object."""


class Exists(Error):
    """The name is taken."""


class Mismatch(Error, ValueError):
    """What is stored doesn't fit what was asked for."""


class Damaged(Error):
    """Stored bytes fail their check, and there is no sound copy."""


class Unsupported(Error):
    """It needs a newer release of Perdure, or a part that this build or this machine lacks."""


class Busy(Error):
    """Something else is using it."""


class StorageError(Error, OSError):
    """The system has failed. `errno` is set if it said why."""


class Denied(StorageError, PermissionError):
    """No permission, or a read-only file system."""


class NoSpace(StorageError):
    """A full disk or cache, or an exceeded quota."""


class Timeout(StorageError, TimeoutError):
    """A tier or another node has made no progress."""


class EarlierFailure(StorageError):
    """This save was taken, but an earlier one failed in the background, by its `__cause__`."""


# In the order of ErrorKind.
_KINDS: list[type[Error]] = [
    InvalidArgument,
    WrongState,
    NotFound,
    Exists,
    Denied,
    NoSpace,
    StorageError,
    Damaged,
    Unsupported,
    Mismatch,
    Timeout,
    Busy,
    Error,
]


def from_native(kind: int, message: str, path: str, errno: int) -> Error:
    error = _KINDS[kind](message)
    error.path = path
    if isinstance(error, OSError) and errno:
        error.errno = errno
    return error


def to_native(error: BaseException) -> tuple[int, str, str, int]:
    message = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    kind = _KINDS.index(next((one for one in _KINDS if one is type(error)), Mismatch))
    message = message.encode(errors="backslashreplace").decode()
    errno = error.errno if isinstance(error, StorageError) else None
    return kind, message, error.path if isinstance(error, Error) else "", errno or 0
