"""Makes runs for `perdure diff` to compare, and reads its reports."""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
from cli_support import PERDURE
from launcher import BUILD, MPI_VARIABLES, MPIEXEC

STATUS = {"same": 0, "different": 1, "undecided": 3}
TYPE_NUMBERS = {"int32": 4, "int64": 5, "float32": 12, "float64": 13}
OPAQUE = 0


def job_variables(store, **settings):
    settings = {"persistent": store, "mode": "sync"} | settings
    return {f"PERDURE_{key.upper()}": value for key, value in settings.items()}


def described(value):
    if isinstance(value, bytes):
        return OPAQUE, (len(value),), value
    array = np.asarray(value)
    return TYPE_NUMBERS[array.dtype.name], array.shape, array.tobytes()


def save_run(site, store, versions, name="run", **settings):
    """Takes {version: {region: an array, or bytes with no type}}. Keywords are settings."""
    plan = site.disk / "plan.pickle"
    plain = {
        version: {region: described(value) for region, value in regions.items()}
        for version, regions in versions.items()
    }
    plan.write_bytes(pickle.dumps(plain))
    job = [sys.executable, Path(__file__).with_name("arrays_job.py"), BUILD / "lib/libperdure.so"]
    site.run([*job, name, plan], variables=job_variables(store, **settings))


def launch(site, ranks, store, *command, **settings):
    variables = job_variables(store, **settings) | MPI_VARIABLES
    site.run([MPIEXEC, "-n", ranks, *command], variables=variables)


def refuse_constant(word):
    raise AssertionError(f"{word} is not JSON")


def diff(site, verdict, *words, ranks=None):
    """The JSON report, which must have that verdict and the exit status for it."""
    command = [PERDURE, "diff", *words, "--json"]
    if ranks:
        command = [MPIEXEC, "-n", ranks, *command, "--mpi"]
    done = site.run(command, expect=STATUS[verdict], variables=MPI_VARIABLES)
    report = json.loads(done.stdout, parse_constant=refuse_constant)
    assert report["verdict"] == verdict
    return report


def diff_text(site, verdict, *words):
    return site.perdure("diff", *words, expect=STATUS[verdict]).stdout


def regions_in(report):
    return {region["name"]: region for region in report["regions"]}


def verdicts_in(report):
    (series,) = report["series"]
    return {version["version"]: version["verdict"] for version in series["versions"]}


def field(*shape):
    return np.random.default_rng(1).random(shape)


def changed(array, index, by):
    copy = array.copy()
    copy[index] += by
    return copy
