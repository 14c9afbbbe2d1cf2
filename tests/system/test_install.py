"""Programs built against an installation, which has been moved since it was made."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from job import Restored
from launcher import MPIEXEC, build_setting
from node import BUILD, NOBODY, PROGRAMS, needs_ucx

SOURCE = Path(__file__).resolve().parents[2]
FORTRAN = build_setting("CMAKE_Fortran_COMPILER")
MPI_FORTRAN = build_setting("MPI_Fortran_COMPILER")

needs_fortran = pytest.mark.skipif(
    not (BUILD / "bin/perdure-heat-fortran").exists(), reason="built without Fortran"
)


def install_as_nobody(node, folder):
    """False if only root can read the build or the sources."""
    become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    needed = [BUILD / "cmake_install.cmake", SOURCE / "LICENSE"]
    if node.spawn([*become, "head", "-qc0", *needed], stderr=subprocess.DEVNULL).wait() != 0:
        return False
    # CMake lists what it installed in the build folder, which is not this user's.
    manifest = BUILD / "install_manifest.txt"
    manifest.touch()
    node.disk.chmod(0o755)
    folder.mkdir()
    for path in (manifest, folder):
        os.chown(path, NOBODY, NOBODY)
    try:
        node.run(*become, "cmake", "--install", BUILD, "--prefix", folder)
    finally:
        manifest.unlink()
    return True


@pytest.fixture(name="prefix", scope="module")
def prefix_fixture(module_node):
    first = module_node.disk / "first"
    if os.geteuid() != 0 or not install_as_nobody(module_node, first):
        module_node.run("cmake", "--install", BUILD, "--prefix", first)
    return first.rename(module_node.disk / "prefix")


def build_with_cmake(node, prefix, uses, *options):
    options += (f"-DUSES={uses}", f"-DCMAKE_PREFIX_PATH={prefix}")
    node.run("cmake", "-S", PROGRAMS.parent / "consumer", "-B", "build", *options)
    node.run("cmake", "--build", "build")
    return node.disk / "build" / "consumer"


def build_from_source(node, prefix, uses):
    """As a Fortran compiler does that can't read the installed modules."""
    program = build_with_cmake(node, prefix, uses, "-DPERDURE_FORTRAN_FROM_SOURCE=ON")
    assert "libperdure-fortran" not in node.run("ldd", program).stdout
    return program


def build_with_pkg_config(node, prefix, uses):
    package, *compile_it = {
        "c": ("perdure", "cc", "-std=c99", SOURCE / "examples" / "serial.c"),
        "mpi": ("perdure-mpi", "c++", "-std=c++17", PROGRAMS / "scripted_job.cpp"),
        "veloc": ("veloc", "cc", "-std=c99", PROGRAMS / "veloc_job.c"),
        "fortran": ("perdure-fortran", FORTRAN, PROGRAMS / "counter.f90"),
        "fortran_mpi": ("perdure-fortran-mpi", MPI_FORTRAN, SOURCE / "examples" / "heat.f90"),
    }[uses]
    (folder,) = prefix.rglob("pkgconfig")
    flags = node.run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=folder).stdout
    node.run(*compile_it, "-o", "consumer", *shlex.split(flags))
    return node.disk / "consumer"


def build_with_make(node, prefix, uses):
    assert uses == "c"
    node.run(
        "make",
        "-f",
        PROGRAMS.parent / "consumer" / "Makefile",
        f"PREFIX={prefix}",
        f"VPATH={SOURCE}/examples",
    )
    return node.disk / "serial"


def assert_runs_installed_daemon(node, prefix):
    assert Path(f"/proc/{node.daemon()}/exe").readlink() == prefix / "bin" / "perdured"


with_each_tool = pytest.mark.parametrize("build", [build_with_cmake, build_with_pkg_config])


@pytest.mark.parametrize("build", [build_with_cmake, build_with_pkg_config, build_with_make])
def test_a_c_program_resumes_with_no_warning(node, prefix, build):
    program = build(node, prefix, "c")
    first, second = node.run(program, 2), node.run(program, 2)
    assert second.stdout == f"resumed at round 2\n{first.stdout}"
    assert first.stderr + second.stderr == ""


@with_each_tool
def test_a_cxx_program_with_mpi_uses_the_installed_daemon(node, prefix, build):
    program = build(node, prefix, "mpi")
    job = node.open(2, program=program)
    assert_runs_installed_daemon(node, prefix)
    job.checkpoint(1)
    job.close_silently()
    assert node.restore(ranks=2, program=program) == Restored(1)


@with_each_tool
def test_a_veloc_program_uses_the_installed_daemon(node, prefix, build):
    program = build(node, prefix, "veloc")
    job = node.spawn([program], **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE))
    assert job.stdout.readline() == "0\n"
    assert_runs_installed_daemon(node, prefix)
    assert job.communicate() == ("", "")
    assert node.run(program).stdout == "1\n"


@needs_fortran
@with_each_tool
def test_a_fortran_program_resumes(node, prefix, build):
    program = build(node, prefix, "fortran")
    assert [node.run(program).stdout for _ in range(2)] == ["1\n", "2\n"]


@needs_fortran
@pytest.mark.parametrize("build", [build_with_cmake, build_with_pkg_config, build_from_source])
def test_a_fortran_program_with_mpi_resumes(node, prefix, build):
    program = build(node, prefix, "fortran_mpi")
    first, second = (node.run(MPIEXEC, "-n", 2, program, 4, 4, 16) for _ in range(2))
    assert second.stdout == first.stdout.replace("checkpoint", "resumed")
    assert first.stderr + second.stderr == ""


def test_the_installed_programs_work_together(node, prefix):
    solver = node.run(MPIEXEC, "-n", 2, prefix / "bin/perdure-heat", "--steps", 4, "--every", 4)
    assert solver.stderr == ""
    assert "heat" in node.run(prefix / "bin/perdure", "ls", node.store).stdout
    assert "perdured" in node.run(prefix / "bin/veloc-backend", "--help").stdout
    assert "spikes" in node.run(prefix / "bin/perdure-workloads", "--help").stdout


@needs_ucx
def test_the_installed_ucx_plugin_is_found_and_nothing_else_needs_ucx(node, prefix):
    doctor = [prefix / "bin/perdure", "doctor", "--set", "listen=lo", "--set", "transport=ucx"]
    assert "ucx (as set" in node.run(*doctor).stdout
    for path in (prefix / "bin/perdure", prefix / "bin/perdured", *prefix.rglob("libperdure.so")):
        assert "libuc" not in node.run("readelf", "--dynamic", path).stdout


def test_the_installed_hwloc_plugin_is_found_and_the_library_needs_no_hwloc(node, prefix):
    if not (BUILD / "lib/perdure/libperdure-hwloc.so").exists():
        pytest.skip("built without hwloc")
    report = json.loads(node.run(prefix / "bin/perdure", "doctor", "--json").stdout)
    assert report["memory_classes"][0]["name"] == "local"
    (library,) = prefix.rglob("libperdure.so")
    assert "hwloc" not in node.run("readelf", "--dynamic", library).stdout


def test_every_public_header_is_installed(prefix):
    def headers_in(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.h*")}

    assert headers_in(SOURCE / "include") <= headers_in(prefix / "include")


def test_no_installed_package_file_names_the_build_or_the_sources(prefix):
    files = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert files
    for folder in (BUILD, SOURCE):
        assert [file for file in files if f"{folder}/" in file.read_text()] == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("p", {"prune", "pin", "preempt", "pool"}),
        ("prune store --", {"--keep", "--dry-run"}),
        ("pool s", {"serve"}),
        ("pool serve --li", {"--listen"}),
        ("prune ", set()),
        ("run -- ls --", set()),
        ("nonsense --", set()),
    ],
)
def test_the_shell_completes_commands_and_options(node, prefix, typed, offered):
    script = """source "$1"; COMP_WORDS=("${@:2}"); COMP_CWORD=$(($# - 2))
        _perdure "$2" "${COMP_WORDS[-1]}"; echo "${COMPREPLY[@]}" """
    completion = prefix / "share/bash-completion/completions/perdure"
    words = [prefix / "bin/perdure", *typed.split(" ")]
    replies = set(node.run("bash", "-c", script, "bash", completion, *words).stdout.split())
    assert replies >= offered
    assert bool(replies) == bool(offered)
    assert all(reply.startswith(words[-1]) for reply in replies)


def test_the_libraries_export_the_listed_symbols_and_no_others(node, prefix):
    """A name may be added to the list, and never taken from it."""
    listed = {}
    for line in (SOURCE / "tests/bindings/symbols.txt").read_text().splitlines():
        library, symbol = line.split()
        listed.setdefault(library, set()).add(symbol)
    for library, symbols in listed.items():
        (path,) = prefix.rglob(library)
        table = node.run("nm", "--dynamic", "--defined-only", "--just-symbols", path).stdout
        assert {name for name in table.split() if not name.startswith("_Z")} == symbols


def test_the_debian_package_depends_on_its_libraries_and_its_programs_run(node):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("dpkg-dev is not installed")
    quickly = "CPACK_DEBIAN_COMPRESSION_TYPE=gzip"
    node.run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", "made", "-D", quickly)
    (package,) = node.disk.glob("made/perdure_*.deb")
    assert "libisal2" in node.run("dpkg-deb", "--field", package, "Depends").stdout
    node.run("dpkg-deb", "--extract", package, "root")
    programs = node.disk / "root/usr/bin"
    node.run(MPIEXEC, "-n", 2, programs / "perdure-heat", "--steps", 4, "--every", 4)
    node.run(programs / "perdure", "verify", node.store)
    for unit in node.disk.glob("root/usr/lib/systemd/system/*"):
        assert "ExecStart=/usr/bin/perdure-fabric " in unit.read_text()
