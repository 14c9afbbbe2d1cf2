"""What pip has installed."""

import ast
import importlib.metadata
import subprocess
import sys
from pathlib import Path

import perdure
from perdure import _native

PACKAGE = Path(_native.__file__).parent


def test_the_programs_are_of_the_packages_release(place):
    assert importlib.metadata.version("perdure") == perdure.__version__
    assert place.perdure("--version").stdout == f"perdure {perdure.__version__}\n"
    daemon = Path(sys.executable).with_name("perdured")
    assert place.run(daemon, "--version").stdout == f"perdured {perdure.__version__}\n"
    assert place.run(sys.executable, "-m", "perdure", "ls", "nowhere", expect=2).stderr


def test_nothing_needs_mpi_and_importing_loads_no_torch(place):
    binaries = [*PACKAGE.rglob("*.so"), *(PACKAGE / "bin").iterdir()]
    assert "libperdure-cuda.so" in [path.name for path in binaries]
    needed = subprocess.run(["ldd", *binaries], capture_output=True, text=True, check=True).stdout
    assert "libmpi" not in needed
    place.run(sys.executable, "-c", "import sys, perdure; assert 'torch' not in sys.modules")


def test_the_stub_has_what_the_module_has():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    assert (PACKAGE / "py.typed").exists()
    stub = ast.parse((PACKAGE / "_native.pyi").read_text()).body
    assert {node.name for node in stub if hasattr(node, "name")} | {"version"} == public(
        dir(_native)
    )
    for node in stub:
        if isinstance(node, ast.ClassDef):
            methods = [method.name for method in node.body if hasattr(method, "name")]
            assert public(methods) == public(vars(getattr(_native, node.name)))
