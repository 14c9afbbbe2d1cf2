"""Runs and model caches whose store is in pools."""

from pathlib import Path

import numpy as np
import perdure
import pytest
from pools import PROGRAM, TOKEN, Pools, url_of

pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="PERDURE_TEST_BUILD isn't set")


@pytest.fixture(name="url")
def url_fixture(place, monkeypatch):
    monkeypatch.setenv("PERDURE_POOL_TOKEN", TOKEN)
    with Pools() as pools:
        yield url_of(pools.start("16MiB"), pools.start("16MiB"), parity=1, timeout="1m")


def test_a_run_saves_to_pools_and_loads_from_them(url):
    with perdure.open(url) as run:
        run.save("train", 7, {"weights": np.arange(1000.0)})
        assert run.wait() == "staged"
    with perdure.open(Path(url)) as run:  # Which leaves one slash after the colon.
        assert run.load("train")["weights"][-1] == 999
    assert [(one.version, one.levels) for one in perdure.ls(url)] == [(7, ("staged",))]


def test_a_kept_model_is_staged_in_pools(url):
    with perdure.ModelCache.open(url) as cache:
        cache.put("best", {"weights": np.arange(1000.0)}, keep=True)
        cache.stop()
    with perdure.ModelCache.open(url) as cache:
        assert [model.state for model in cache.list()] == ["staged"]
        assert cache.get("best")["weights"][-1] == 999
