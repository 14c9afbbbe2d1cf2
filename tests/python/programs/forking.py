"""STORE: forks in the middle of saves. The children exit as a script does, and one lives on."""

import os
import sys
import warnings

import numpy as np
import perdure

warnings.simplefilter("ignore", DeprecationWarning)
grid = np.arange(1 << 21)
reading, writing = os.pipe()
with perdure.open(sys.argv[1]) as run:
    for version in (1, 2, 3):
        run.start("train", version, grid)
        if (child := os.fork()) == 0:
            os.close(writing)
            try:
                run.save("train", 9, grid)
            except perdure.WrongState:
                if version == 3:
                    os.read(reading, 1)
                sys.exit(0)
            sys.exit(1)
        assert version == 3 or os.waitpid(child, 0)[1] == 0
    assert (run.load("train") == grid).all()
os.close(writing)
assert os.waitpid(child, 0)[1] == 0
