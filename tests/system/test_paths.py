"""Names, paths and permissions."""

import stat

import pytest
from job import Restored
from node import MODES


@pytest.mark.parametrize("name", ["a/b", "../up", "/absolute", "two words", "", "x" * 128])
def test_a_name_that_could_be_a_path_is_refused_on_all_ranks_and_writes_nothing(node, name):
    job = node.launch(2 if name == "../up" else 1)
    answer = job.ask(f"open 1 8 {name}")
    assert answer.startswith("error ")
    assert "letters, digits" in answer
    assert job.exit() == []
    assert list(node.disk.iterdir()) == [node.private]
    assert node.staged() == []


@pytest.mark.parametrize("name", [".", "..", "-v", "perdure.store", "x" * 127])
def test_an_odd_name_stays_inside_the_store(node, name):
    job = node.launch()
    job.do(f"open 1 4096 {name}", "checkpoint 1", "close", f"open 1 4096 {name}")
    assert job.restore() == Restored(1)
    job.close_silently()
    assert set(node.disk.iterdir()) == {node.private, node.store}
    assert node.staged() == []


def test_relative_paths_with_spaces_and_quotes_reach_the_daemon_intact(node):
    node.settings |= {"persistent": "new folder/it's é", "scratch": './a "scratch"'}
    node.write(1, ranks=2)
    assert len(list((node.disk / "new folder" / "it's é").rglob("0-1.pack"))) == 1
    assert len(list((node.disk / 'a "scratch"').rglob("*.pack"))) == 2
    assert node.restore(ranks=2) == Restored(1)


def test_a_store_restores_after_a_move_along_with_what_was_left_in_memory(node):
    node.write(1, ranks=2)
    node.strand(2, ranks=2)
    node.settings["persistent"] = node.store.rename(node.disk / "moved")
    assert node.restore(ranks=2) == Restored(2)
    assert node.versions("durable") == [1, 2]
    assert not node.store.exists()
    assert node.staged() == []


@pytest.mark.parametrize("mode", MODES)
def test_files_follow_the_umask_of_their_own_job(node, mode):
    # All are open at once, so that one daemon could come to write for another job.
    jobs = {
        mask: node.open(
            mode=mode,
            persistent=f"{mask:03o}/store",
            scratch=f"{mask:03o}/scratch",
            before=["sh", "-c", f'umask {mask:03o}; exec "$@"', "sh"],
        )
        for mask in (0o077, 0o002, 0o027)
    }
    for mask, job in jobs.items():
        job.checkpoint(1)
        job.close_silently()
        paths = list((node.disk / f"{mask:03o}").rglob("*"))
        found = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}
        assert found == {(True, 0o777 & ~mask), (False, 0o666 & ~mask)}


def test_private_staging_is_closed_to_other_users_whatever_the_umask(node):
    job = node.open(before=["sh", "-c", 'umask 0; exec "$@"', "sh"])
    job.checkpoint(1)
    assert [stat.S_IMODE(path.stat().st_mode) for path in node.staging.iterdir()] == [0o700]
