"""A run's versions, settings and failures."""

import errno
import os
import pickle
import struct
import subprocess
import threading

import numpy as np
import perdure
import pytest
from launcher import BUILD, MPIEXEC
from states import assert_same, damage, noise


def save_all(location, *versions, **settings):
    with perdure.open(location, **settings) as run:
        for version in versions:
            run.save("train", version, {"grid": noise(100_000, version), "step": version})
            run.wait()


@pytest.mark.parametrize("mode", ["sync", "thread", "async"])
def test_the_newest_is_the_last_saved_and_nothing_is_printed(place, capfd, mode):
    with perdure.open(place.store, mode=mode) as run:
        assert run.latest("train") is None
        with pytest.raises(perdure.NotFound, match="there is no version of train"):
            run.load("train")
        for version in (100, np.int64(40)):
            run.save("train", version, {"step": int(version)})
            run.save("eval", 0, "another series")
        assert run.wait() == "durable"
        assert (run.latest("train"), run.load("train"), run.load("train", 100)) == (
            40,
            {"step": 40},
            {"step": 100},
        )
        with pytest.raises(perdure.NotFound, match="no version 7 of train"):
            run.load("train", version=7)
    assert [(one.version, one.levels) for one in perdure.ls(place.store, "train")] == [
        (100, ("durable",)),
        (40, ("durable",)),
    ]
    assert capfd.readouterr() == ("", "")
    assert list(place.memory.iterdir()) == []


def test_keywords_override_a_settings_file(place):
    (place.disk / "run.ini").write_text("persistent = elsewhere\nmax_versions = 1\n")
    save_all("run.ini", 1, 2, 3, max_versions=2, incremental=False, timeout=60.0, scratch=None)
    assert [one.version for one in perdure.ls("elsewhere")] == [2, 3]
    with pytest.raises(perdure.InvalidArgument, match="bad value for mode"):
        perdure.open("run.ini", mode="quick")
    with pytest.raises(perdure.NotFound):
        perdure.ls("no such store")


@pytest.mark.parametrize(
    ("name", "version"), [("a/b", 1), (3, 1), ("a", -1), ("a", 1.0), ("a", None)]
)
def test_a_bad_name_or_version_is_refused_and_fails_nothing_later(place, name, version):
    with perdure.open(place.store) as run, pytest.raises(perdure.InvalidArgument):
        run.save(name, version, {})


@pytest.mark.parametrize("key", [np.str_(""), "./a"])
def test_an_odd_key_comes_back(place, key):
    with perdure.open(place.store) as run:
        run.save("train", 1, {key: noise(2)})
        assert_same(run.load("train"), {key: noise(2)})


def test_a_key_that_could_not_come_back_is_refused(place):
    key = pytest.importorskip("ml_dtypes").float8_e5m2(1)
    with perdure.open(place.store) as run, pytest.raises(perdure.WrongType, match="a key of type"):
        run.save("train", 1, {key: None})


def test_a_damaged_version_gives_way_before_anything_is_filled(place, capfd):
    save_all(place.store, 1, 2)
    damage(place.packs()[1])
    into = {"grid": np.zeros(100_000), "step": 0}
    with perdure.open(place.store) as run:
        with pytest.raises(perdure.Damaged):
            run.load("train", 2, into=into)
        assert not into["grid"].any()
        assert run.latest("train") == run.load("train")["step"] == 1
        assert_same(run.load("train", into=into), {"grid": noise(100_000, 1), "step": 1})
        assert "falling back to version 1" in capfd.readouterr().err
        damage(place.packs()[0])
        for call in (run.load, run.latest):
            with pytest.raises(perdure.Damaged):
                call("train")


def test_a_rejected_version_is_passed_over_and_mismatches_never_count_as_crashes(place):
    save_all(place.store, 1, 2)
    with perdure.open(place.store) as run:
        for _ in range(4):
            with pytest.raises(perdure.Mismatch):
                run.load("train", into={})
        assert run.load("train")["step"] == 2
        run.reject("the loss is NaN")
    with perdure.open(place.store) as run:
        assert run.load("train")["step"] == 1


def test_a_start_keeps_its_arrays_alive_until_the_fence(place):
    with perdure.open(place.store) as run:
        run.prepare({"grid": noise(1 << 22)})
        for version in (1, 2):
            run.start("train", version, {"grid": noise(1 << 22, version)})
        run.fence()
        assert_same(run.load("train", 1), {"grid": noise(1 << 22, 1)})


@pytest.mark.parametrize(("fault", "number"), [("full", errno.ENOSPC), ("denied", errno.EROFS)])
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_failed_write_raises_in_the_caller(place, mode, fault, number):
    unshare = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0)]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("cannot mount in a private namespace")
    place.store.mkdir()
    done = place.run(
        *unshare, *place.program("failing_disk.py", place.store, fault), PERDURE_MODE=mode
    )
    kind = "NoSpace" if fault == "full" else "Denied"
    first = f"save {kind}" if mode == "sync" else "save EarlierFailure"
    assert done.stdout.splitlines() == [f"{first} {number}", f"wait {kind} {number}", "loaded 1"]


def test_a_forked_child_is_refused_and_does_no_harm(place):
    assert place.run(*place.program("forking.py", place.store)).stderr == ""
    assert [one.version for one in perdure.ls(place.store)] == [1, 2, 3]


def test_other_threads_run_during_a_wait_and_take_turns_with_the_run(place):
    with perdure.open(place.store, persistent_bandwidth="8MB/s") as run:
        run.save("train", 1, noise(1 << 19))
        waiter = threading.Thread(target=run.wait)
        waiter.start()
        while not run._guard._is_entered:
            pass
        assert not place.packs()
        run.save("train", 2, None)
        assert place.packs()
        waiter.join()
    with pytest.raises(perdure.WrongState, match="closed"):
        run.wait()


def test_errors_cross_to_other_processes(place):
    with pytest.raises(perdure.NotFound) as raised:
        perdure.ls(place.store)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_diff_names_the_first_version_and_the_region(place):
    for name, drift in (("a", 0), ("b", 1e-3)):
        with perdure.open(name) as run:
            for step in (1, 2, 3):
                run.save(
                    "train",
                    step,
                    {"model": {"w": noise(9) + drift * (step > 1)}, "loss": 0.5 + drift / 1e3},
                )
    found = perdure.diff("a", place.disk / "b", atol=1e-5)
    assert (found.verdict, found.first_version) == ("different", 2)
    assert [(one.name, one.differing) for one in found.regions if one.verdict != "same"] == [
        ("model/w", 9)
    ]
    assert perdure.diff("a", "b", "train", atol=1e-2).verdict == "same"
    with pytest.raises(perdure.Error, match="nowhere"):
        perdure.diff("a", "nowhere")
    with perdure.open("c", reference="a", fingerprint_atol=1e-5) as run:
        run.save("train", 1, {"model": {"w": noise(9) + 1}, "loss": 0.5})
        assert run.check_reference() == perdure.Comparison("different", None, 1, "model/w", 1, 0)


def test_another_languages_version_is_a_dict_of_whole_arrays(place):
    if not (heat := BUILD / "bin" / "perdure-heat").exists():
        pytest.skip("there is no build with MPI")
    place.run(
        MPIEXEC,
        "-n",
        2,
        heat,
        "--size",
        64,
        "--steps",
        4,
        "--every",
        4,
        PERDURE_PERSISTENT=place.store,
    )
    place.perdure("export", place.store, "heat", "heat.npz")
    with perdure.open(place.store) as run, np.load("heat.npz") as exported:
        assert_same(dict(sorted(run.load("heat").items())), dict(sorted(exported.items())))
        with pytest.raises(perdure.Mismatch, match="rank= can't choose"):
            run.load("heat", rank=1)


def test_what_differed_between_its_ranks_is_not_taken_for_the_whole(place):
    if not (job := BUILD / "tests" / "regions_job").exists():
        pytest.skip("there is no build with MPI")
    # Records of that program, each of two uint8 that are the rank's own.
    head = struct.pack("23Q", 4, 2, 0, 6, 1, 0, 1, 2, *[0] * 15)
    for rank in range(2):
        records = head + b"size\7\7" + head + b"seed" + bytes([rank, rank])
        (place.disk / f"{rank}.regions").write_bytes(records)
    place.run(MPIEXEC, "-n", 2, job, place.disk, PERDURE_PERSISTENT=place.store)
    with perdure.open(place.store) as run:
        assert run.load("job", keys=["size"])["size"].tolist() == [7, 7]
        with pytest.raises(perdure.Mismatch, match="differed between ranks 0 and 1"):
            run.load("job")


def test_its_ghost_cells_are_zeros_and_its_files_are_left_out(place, monkeypatch):
    if not (job := BUILD / "tests" / "regions_job").exists():
        pytest.skip("there is no build with MPI")
    # A record of that program: two uint8 of a global array, between two ghost cells.
    facts = [4, 4, 0, 6, 1, 0, 1, *np.pad([[4], [2], [0], [1]], [(0, 0), (0, 3)]).flat]
    (place.disk / "0.regions").write_bytes(struct.pack("23Q", *facts) + b"grid\1\2\3\4")
    (place.disk / "0.files").mkdir()
    (place.disk / "0.files" / "log.txt").write_text("log")
    place.run(MPIEXEC, "-n", 1, job, place.disk, PERDURE_PERSISTENT=place.store)
    monkeypatch.setattr(perdure._native, "allocate", lambda size: np.full(size, 99, np.uint8))
    with perdure.open(place.store) as run:
        assert run.load("job", keys=["grid"], rank=0)["grid"].tolist() == [0, 2, 3, 0]
        assert list(run.load("job")) == ["grid"]


def test_a_dlpack_array_on_the_mock_gpu_is_saved(place):
    if not (mock := BUILD / "tests" / "mock" / "libcuda.so.1").exists():
        pytest.skip("there is no build of the mock")
    assert place.run(*place.program("mock_gpu.py", place.store, mock)).stderr == ""
    with perdure.open(place.store) as run:
        assert_same(run.load("train"), {"w": np.full((3, 4), 7, "u1")})
