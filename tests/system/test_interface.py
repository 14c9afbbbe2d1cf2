"""What lets the C interface grow without breaking programs, and keeps Fortran's in step with it."""

import re
from pathlib import Path

SOURCE = Path(__file__).parents[2]
HEADERS = re.sub(
    r"/\*.*?\*/",
    "",
    "".join(path.read_text() for path in (SOURCE / "include/perdure").glob("*.h")),
    flags=re.DOTALL,
)
ENUMERATORS = [
    one.strip()
    for body in re.findall(r"\benum \{(.*?)\}", HEADERS, re.DOTALL)
    for one in body.split(",")
]


def test_each_struct_starts_with_its_size_unless_it_can_never_grow():
    first_fields = dict(re.findall(r"typedef struct (\w+) \{\s*([^;]*);", HEADERS))
    fixed = {name for name, field in first_fields.items() if field != "size_t struct_size"}
    assert fixed == {"perdure_module_error", "perdure_module_option", "perdure_table_shape"}


def test_each_constant_has_its_value_written_out():
    assert "PERDURE_OK = 0" in ENUMERATORS
    assert [one for one in ENUMERATORS if not re.fullmatch(r"PERDURE_\w+ = -?\d+", one)] == []


def test_the_constants_of_fortran_are_those_of_c():
    text = (SOURCE / "bindings/fortran/parts/c_api.inc").read_text().upper()
    constants = set(re.findall(r"\bPERDURE_\w+ = -?\d+", text))
    shared = ("PERDURE_ERROR_", "PERDURE_LEVEL_", "PERDURE_VERDICT_", "PERDURE_KIND_")
    assert {one for one in ENUMERATORS if one.startswith(shared)} <= constants <= set(ENUMERATORS)
