"""The package's programs, which pip puts on PATH through these functions."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import _native

FOLDER = Path(_native.__file__).parent / "bin"


def _become(name: str) -> NoReturn:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(FOLDER / name, [name, *sys.argv[1:]])


def perdure() -> NoReturn:
    _become("perdure")


def perdured() -> NoReturn:
    _become("perdured")
