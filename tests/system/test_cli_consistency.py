"""Walks every verb that the help lists, so that a new one is held to the same rules."""

import collections
import functools
import re
import subprocess
from pathlib import Path

import pytest
from cli_support import PERDURE, site_fixture, snapshot  # noqa: F401

# Their output is another program's or a log, or there is none.
WITHOUT_JSON = {
    "run",
    "resume",
    "demo",
    "profile record",
    "fabric serve",
    "fabric slurm",
    "fabric fault",
}
TAKE_AWAY = {"prune", "rm", "flush", "discard", "stop", "destroy", "drain", "retire", "apply"}
# Every other option takes the same kind of value wherever it occurs. Don't add to these.
SEVERAL_KINDS = {
    "--bandwidth",
    "--keep",
    "--latency",
    "--limit",
    "--load",
    "--local",
    "--only",
    "--output",
    "--wait",
}
OTHER_NAMES = {"list", "remove", "delete", "--overwrite", "--yes", "--out", "--format", "--np"}
OPTION = re.compile(r"^  (?:-\w,)?(--[\w-]+)(?: ([A-Z]\S*))?(?: |$)", re.MULTILINE)


@functools.cache
def helps(*path):
    """Of each verb below `path`. Those of a program that wasn't built are left out."""
    done = subprocess.run([PERDURE, *path, "--help"], capture_output=True, text=True, check=False)
    if "is neither beside perdure" in done.stderr:
        return {}
    assert (done.returncode, done.stderr) == (0, "")
    if "\nCommands:\n" not in done.stdout:
        return {" ".join(path): done.stdout}
    names = re.findall(r"^  ([a-z]+) ", done.stdout, re.MULTILINE)
    return {verb: text for name in names for verb, text in helps(*path, name).items()}


def options_of(verb):
    """Each with the name of its value, which is empty for a flag."""
    return dict(OPTION.findall(helps()[verb]))


def test_each_verb_has_help_and_is_in_the_manual(site):
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    assert {"ls", "pool serve", "models ls"} <= helps().keys()
    for verb, text in helps().items():
        assert f"\nUsage: perdure {verb} " in text
        assert site.perdure("help", *verb.split()).stdout == text
        assert re.search(rf"`{verb.split()[0]}\b", manual), verb


def test_the_usage_brackets_only_what_may_be_left_out():
    assert " STORE [NAME[@VERSION]] DESTINATION\n" in helps()["copy"]


def test_results_come_as_json_and_what_takes_things_away_has_a_dry_run():
    for verb in helps():
        assert ("--json" in options_of(verb)) == (verb not in WITHOUT_JSON), verb
        assert "--dry-run" in options_of(verb) or verb.split()[-1] not in TAKE_AWAY, verb


def test_one_idea_has_one_name_and_one_name_has_one_kind_of_value():
    kinds = collections.defaultdict(set)
    for verb in helps():
        assert not OTHER_NAMES & {*verb.split(), *options_of(verb)}, verb
        for option, kind in options_of(verb).items():
            kinds[option].add(kind)
    assert {option for option, found in kinds.items() if len(found) > 1} <= SEVERAL_KINDS


def test_the_same_mistake_gets_the_same_words_from_every_verb(site):
    for verb in helps():
        mistakes = [(["--hlep"], 'there is no option "--hlep"; the nearest is --help')]
        valued = [(option, kind) for option, kind in options_of(verb).items() if kind]
        for option, kind in valued[:1]:
            mistakes += [([option], f"{option} needs its {kind}")]
            mistakes += [([f"{option}=", "next"], f"{option} needs its {kind}")]
        for words, says in mistakes:
            done = site.perdure(*verb.split(), *words, expect=2)
            assert done.stderr == f"perdure: error: {says}; see `perdure {verb} --help`\n"
            assert done.stdout == ""
    assert snapshot(site.disk) == {}


@pytest.mark.parametrize(
    "slip", [["--scratch", "--dry-run"], ["--scratch=", "heat"], ["--scratch", ""]]
)
def test_an_unset_variable_in_a_script_deletes_nothing(site, slip):
    site.job(1, 2)
    done = site.perdure("prune", site.store, "--keep", 1, *slip, expect=2)
    assert "--scratch needs its DIR" in done.stderr
    assert site.versions() == [1, 2]


@pytest.mark.parametrize(
    "words",
    [
        "status s --max-age",
        "prune s --keep",
        "diff s s --atol",
        "copy s t --part-size",
        "pool serve --size",
        "advise predict f w --limit",
        "advise predict f w --confidence",
        "advise measure f w --local",
        "bench --only",
        "bench --rounds",
        "bench --size",
        "bench --timeout",
        "fabric simulate --load",
        "fabric simulate --slowdown",
    ],
)
def test_a_bad_value_is_quoted_with_its_option(site, words):
    *start, option = words.split()
    if start[0] not in {verb.split()[0] for verb in helps()}:
        pytest.skip(f"built without {start[0]}")
    command = ["--", "true"] * ("measure" in start)
    said = site.perdure(*start, option, "much", *command, expect=2).stderr
    assert said.startswith(f"perdure: error: {option}")
    assert '"much"' in said


@pytest.mark.parametrize("cases", ["steady,restrat", "steady restrat", "steady --only restrat"])
def test_bench_takes_several_cases_and_suggests_one_for_a_slip(site, cases):
    if "bench" not in helps():
        pytest.skip("built without bench")
    assert "\n  restart " in helps()["bench"]
    said = site.perdure("bench", "--only", *cases.split(), expect=2).stderr
    assert 'there is no case "restrat"; the nearest is restart' in said


@pytest.mark.parametrize(
    "words", ["export run heat", "fingerprint run --atol 1 -o", "diff run run --html"]
)
def test_no_output_replaces_a_file_of_another_kind(site, words):
    site.job(1, persistent="run")
    mine = site.disk / "mine.npz"
    mine.write_text("a day's work")
    assert "mine.npz exists" in site.perdure(*words.split(), mine, expect=2).stderr
    assert mine.read_text() == "a day's work"
