"""What the tests of fingerprints share."""

import json
import sys
from pathlib import Path

from launcher import BUILD


def run_wave(node, *steps, elements="float64", **settings):
    """Runs floats_job.py."""
    script = Path(__file__).with_name("floats_job.py")
    library = BUILD / "lib" / "libperdure.so"
    return node.run(sys.executable, script, library, elements, *steps, **settings)


def as_json(node, verb, *words, **settings):
    return json.loads(node.perdure(verb, *words, "--json", **settings).stdout)


def printed(node, **settings):
    """The versions of which every rank has fingerprints."""
    return [row["version"] for row in as_json(node, "ls", **settings)["fingerprints"]]


def print_files(store, version="*"):
    return sorted(store.rglob(f"*.series/fingerprints/*-v{version}-n*/*"))
