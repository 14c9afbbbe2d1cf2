"""The manual's links, its mentions of commands, and its examples in C, C++, Fortran and INI.

Shell examples are in test_manual_shell.py, and Python's in tests/python/test_manual.py.
"""

import functools
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from launcher import build_setting
from manual import BLOCKS, PAGES, ROOT, Page, Stage, blocks_in
from manual_scenes import SCENES, SHELL, saved_blocks, scene_of
from node import BIN, BUILD

CONTEXT = Path(__file__).parent / "manual_context"
STRICT = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-Wno-unused"]


def fragments(language):
    """Whole files are saved and used by a scene."""
    return [block for block in blocks_in(language) if block not in saved_blocks()]


def test_blocks_of_each_form_are_found(tmp_path):
    text = "# T\n\n    a\n\n    b\n\n## A `b`\n\n- c\n  ~~~c\n  # d\n  ~~~\n\n## A b\n```\ne\n```\n"
    (tmp_path / "p.md").write_text(text)
    assert [block[1:] for block in Page(tmp_path / "p.md").blocks] == [
        (3, "p.md", "sh", "a\n\nb\n\n"),
        (11, "p.md#a-b", "c", "# d\n"),
        (16, "p.md#a-b-1", "", "e\n"),
    ]


def test_every_block_is_claimed_by_a_check_or_marked_as_text():
    def is_claimed(block):
        if block.language in SHELL:
            return scene_of(block.section) is not None
        checked_anywhere = ("c", "cpp", "fortran", "ini", "python")
        return block.language in ("text", *checked_anywhere) or block in saved_blocks()

    unclaimed = [str(block) for block in BLOCKS if not is_claimed(block)]
    assert unclaimed == [], "give each a scene in manual_scenes.py, or mark output as ```text"


def test_every_scene_has_its_examples():
    sections = {block.section for block in BLOCKS if block.language != "text"}
    assert [name for name in SCENES if name not in sections and not name.endswith("#*")] == []


def links_in(page):
    for target in re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]*`", "", page.prose)):
        if "://" not in target:
            name, _, anchor = target.partition("#")
            yield (page.path.parent / name).resolve() if name else page.path, anchor


def test_links_lead_to_files_and_headings():
    broken = [
        f"{page.path.name}: {path.name}#{anchor}"
        for page in PAGES.values()
        for path, anchor in links_in(page)
        if not path.exists() or (anchor and anchor not in PAGES[path].anchors)
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    assert {*PAGES} - {readme} - {path for path, _ in links_in(PAGES[readme])} == set()


def test_the_plot_shows_the_figures_of_the_performance_page(tmp_path):
    subprocess.run([sys.executable, ROOT / "bench/plot.py", "-o", tmp_path / "new.svg"], check=True)
    drawn = (ROOT / "docs/speed.svg").read_text()
    assert drawn == (tmp_path / "new.svg").read_text(), "run python3 bench/plot.py"


@pytest.mark.skipif(
    not all((BIN / f"perdure-{part}").exists() for part in ("bench", "fabric")),
    reason="built without some commands",
)
def test_the_commands_and_options_that_the_prose_names_exist(node):
    @functools.cache
    def help_of(*verbs):
        return node.run(BIN / "perdure", *verbs, "--help").stdout

    for page in PAGES.values():
        for mention in re.findall(r"`perdure ([a-z][^`]*)`", page.prose):
            verb, *words = mention.split(" -- ")[0].split()
            text = help_of(verb)
            if f"perdure {verb} COMMAND" in text and words and words[0].islower():
                text = help_of(verb, words[0])
            options = {word for word in words if re.match(r"--?[a-z]", word)}
            assert options <= {*re.findall(r"-[\w-]+", text)}, f"{page.path.name}: {mention}"


def compile_with(node, language, name, text, *flags):
    compiler = build_setting(f"MPI_{language}_COMPILER")
    (node.disk / name).write_text(text)
    node.run(compiler, *STRICT, *flags, f"-I{ROOT}/include", f"-I{CONTEXT}", name)


def as_function(block):
    """Returns its #include lines, and the rest as a function."""
    includes = re.compile(r"^#include.*", re.MULTILINE)
    name = f"{block.path.stem}_{block.line}"
    body = f'#line {block.line} "{block.path}"\n{includes.sub("", block.text)}'
    return includes.findall(block.text), f"int {name}(void) {{\n{body}return 0;\n}}"


def test_the_cxx_fragments_compile(node):
    head, pages = [], defaultdict(list)
    for block in fragments("cpp"):
        includes, function = as_function(block)
        head += includes
        pages[block.path.stem.lower()].append(function)
    lines = ['#include "context.hpp"', *head]
    for page, functions in pages.items():
        lines += [f"namespace {page}_page {{", *functions, "}"]
    # As the target perdure::mpi has it.
    flags = ["-std=c++17", "-DPERDURE_WITH_MPI", "-DOMPI_SKIP_MPICXX"]
    compile_with(node, "CXX", "examples.cpp", "\n".join(lines), *flags)


def test_the_c_fragments_compile(node):
    lines = ['#include "context.h"']
    for block in fragments("c"):
        includes, function = as_function(block)
        lines += [*includes, function]
    compile_with(node, "C", "examples.c", "\n".join(lines), "-std=c99")


@pytest.mark.skipif(not (BIN / "perdure-heat-fortran").exists(), reason="built without Fortran")
def test_the_fortran_fragments_compile(node):
    (node.disk / "examples.inc").write_text(
        "".join(
            f"subroutine {block.path.stem}_{block.line}\n{block.text}end subroutine\n"
            for block in fragments("fortran")
        )
    )
    modules = f"-I{BUILD}/bindings/fortran/modules"
    compile_with(node, "Fortran", "examples.f90", (CONTEXT / "context.f90").read_text(), modules)


@pytest.mark.parametrize("block", fragments("ini"), ids=str)
def test_settings_load_with_no_warning(node, pools, block):
    text = Stage(node.disk, pools).adapt(block.text).replace("ib0", "lo")
    (node.disk / "run.ini").write_text(text)
    del node.settings["persistent"]
    done = node.run(BIN / "perdure", "doctor", "run.ini", "--json", **pools.environment)
    report = json.loads(done.stdout)
    assert done.stderr == ""
    assert [warning for warning in report["warnings"] if "run.ini" in warning] == []
    taken = [setting for setting in report["settings"] if "run.ini" in str(setting)]
    assert len(taken) == len(re.findall(r"^\w+ *=", text, re.MULTILINE))
