"""A Python job under the package's own `perdure run`."""

import numpy as np
import perdure
import pytest
from conftest import SCRIPTS
from processes import wait_until

JOB = """
import os, sys, time, numpy as np, perdure
with perdure.open("store") as run:
    state = run.load("job") if run.latest("job") else {"step": 0, "x": np.arange(1 << 20)}
    while not (os.path.exists("enough") and state["step"] % 10 == 0):
        state["x"] += 1
        state["step"] += 1
        if run.should_stop():
            print("stopping")
            sys.exit(run.suspend("job", state["step"], state))
        open("stepping", "w").close()
        time.sleep(0.01)
print((state["x"] == np.arange(1 << 20) + state["step"]).all())
"""


def test_a_job_is_suspended_resumed_and_preempted(place, monkeypatch):
    monkeypatch.setenv("PERDURE_JOBS_DIR", "jobs")
    stepping = place.disk / "stepping"
    job = place.start(SCRIPTS / "perdure", "run", "--job", "j", "--", SCRIPTS / "python", "-c", JOB)
    wait_until(stepping.exists, "it is stepping")
    assert "lost: none" in place.perdure("suspend", "j", "--deadline", "5min").stdout
    assert place.finish(job, 75).stdout == "stopping\n"

    stepping.unlink()
    job = place.start(SCRIPTS / "perdure", "resume", "j")
    wait_until(stepping.exists, "it is stepping again")
    place.perdure("preempt", "j", "--deadline", "5min", "--wait", "--", "touch", "enough")
    assert place.finish(job).stdout == "stopping\nTrue\n"
    assert len(perdure.ls("store")) == 2


def test_a_state_that_cannot_be_saved_leaves_the_run_open(place):
    run = perdure.open(place.store)
    assert not run.should_stop()
    with pytest.raises(perdure.WrongType):
        run.suspend("job", 1, {"odd": object()})
    run.save("job", 2, np.ones(3))
    assert run.suspend() == 75
    assert [one.version for one in perdure.ls(place.store)] == [2]
