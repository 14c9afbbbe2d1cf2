"""Lets one thread of one process at a time into a native object."""

import os
import threading

from ._errors import WrongState


class Guard:
    def __init__(self, what: str) -> None:
        self._what = what
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._is_entered = False
        self.is_closed = False

    @property
    def is_in_child(self) -> bool:
        return os.getpid() != self._process

    def close(self) -> None:
        """Waits for another thread's call, and lets no more in."""
        with self._lock:
            self.is_closed = True

    def __enter__(self) -> None:
        # Before the lock, which a thread that the child lacks may hold.
        if self.is_in_child:
            raise WrongState(f"this {self._what} belongs to the parent process; open another here")
        self._lock.acquire()
        if self._is_entered or self.is_closed:
            self._lock.release()
            state = "has been closed" if self.is_closed else "is in the middle of another call"
            raise WrongState(f"this {self._what} {state}")
        self._is_entered = True

    def __exit__(self, *_: object) -> None:
        self._is_entered = False
        self._lock.release()
