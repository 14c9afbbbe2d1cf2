"""URL: forks while it is a writer. The child opens its own pool, and exits as a script does."""

import os
import sys
import warnings

import perdure

warnings.simplefilter("ignore", DeprecationWarning)
with perdure.Pool(sys.argv[1]) as pool, perdure.Publisher(pool, "key") as writer:
    writer.publish([1])
    if (child := os.fork()) == 0:
        for call in (lambda: pool.get("key"), lambda: writer.publish([9])):
            try:
                call()
            except perdure.WrongState:
                continue
            sys.exit(1)
        sys.exit(perdure.Pool(sys.argv[1]).get("key").tolist() != [1])
    assert os.waitpid(child, 0)[1] == 0
    assert writer.publish([2]) == 2
