"""STORE FAULT: saves to a disk that fills up or turns read-only, and prints what is raised."""

import subprocess
import sys
import time

import numpy as np
import perdure

store, fault = sys.argv[1:]
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", store], check=True)
with perdure.open(store) as run:
    run.save("train", 1, 1)
if fault == "denied":
    subprocess.run(["mount", "-o", "remount,ro", store], check=True)

run = perdure.open(store)
try:
    for version in range(2, 1000):
        run.save("train", version, np.random.default_rng(version).random(1 << 18))
        time.sleep(0.02)
except OSError as error:
    if store not in str(error):
        raise
    print("save", type(error).__name__, error.errno)
try:
    run.wait()
except OSError as error:
    print("wait", type(error).__name__, error.errno)
print("loaded", run.load("train", 1))
