"""STORE TRIAL: one of six processes of a search, which puts five models and gets others'."""

import sys
from pathlib import Path

import perdure

sys.path.append(str(Path(__file__).parents[1]))
from states import assert_same, noise


def variant(seed):
    return {"body": noise(200_000), "head": noise(10_000, 1 + seed), "seed": seed}


with perdure.ModelCache.open(sys.argv[1], lowest="loss", keep_best=3) as cache:
    for seed in range(24 + int(sys.argv[2]), -1, -6):
        cache.put(str(seed), variant(seed), {"loss": seed})
        best = cache.list()[0].name
        assert_same(cache.get(best), variant(int(best)))
