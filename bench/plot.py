"""Draws the README's plot from the main table of docs/performance.md.

python3 bench/plot.py [-o docs/speed.svg]
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"

# A title, a note on what VeloC leaves out, and the table's case and measure.
SHOWN = (
    ("The program is blocked", "", "steady", "Blocked"),
    ("Until it is on disk", "not checksummed or synced", "steady", "Until checksummed and synced"),
    ("Restart from memory", "not checked", "restart", "Checked, against unchecked"),
    ("The same, with VeloC's checksums on", "", "restart", "Checked, against checked"),
    ("Restart from disk", "not checked", "cold", "Checked restart, against unchecked"),
)

WIDTH, LEFT, LONGEST = 720, 84, 340
TOP, GROUP, BAR = 68, 72, 16
# It has a background of its own, since a page's theme needn't be the browser's.
STYLE = """
  text { font: 13px system-ui, sans-serif; fill: #1f2328 }
  .title { font-weight: 600 } .note { fill: #59636e }
  .card { fill: #fff; stroke: #d1d9e0 } .perdure { fill: #0969da } .veloc { fill: #9aa4af }
  @media (prefers-color-scheme: dark) {
    text { fill: #f0f6fc } .note { fill: #9198a1 }
    .card { fill: #0d1117; stroke: #3d444d } .perdure { fill: #4493f8 } .veloc { fill: #656c76 }
  }
"""


@dataclass(frozen=True)
class Pair:
    title: str
    note: str
    perdure_ms: float
    veloc_ms: float


def main_table(page: str) -> dict[tuple[str, str], dict[str, str]]:
    """Rows by case and measure. A row with no case continues the one above."""
    lines = page[page.index("\n| Case |") + 1 :].split("\n\n")[0].splitlines()
    columns, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines)
    table, case = {}, ""
    for cells in rows:
        row = dict(zip(columns, cells, strict=True))
        case = row["Case"] or case
        table[case, row["Measure"]] = row
    return table


def read_pairs(page: Path) -> list[Pair]:
    table = main_table(page.read_text())
    pairs = []
    for title, note, case, measure in SHOWN:
        if (row := table.get((case, measure))) is None:
            raise SystemExit(f'the main table of {page} has no row "{measure}" for {case}')
        ours, theirs = (float(row[name].replace(",", "")) for name in ("Perdure", "VeloC"))
        pairs.append(Pair(title, note, ours, theirs))
    return pairs


def bar(y: int, name: str, ms: float, scale: float, note: str = "") -> str:
    length = max(1, round(ms * scale))
    remark = f'<tspan class="note" dx="8">{note}</tspan>' if note else ""
    return (
        f'<text x="20" y="{y + 13}" class="note">{name}</text>'
        f'<rect x="{LEFT}" y="{y}" width="{length}" height="{BAR}" rx="2" class="{name.lower()}"/>'
        f'<text x="{LEFT + length + 8}" y="{y + 13}">{ms:,g} ms{remark}</text>'
    )


def draw(pairs: list[Pair]) -> str:
    scale = LONGEST / max(max(pair.perdure_ms, pair.veloc_ms) for pair in pairs)
    height = TOP + GROUP * len(pairs) - 8
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        f' viewBox="0 0 {WIDTH} {height}">',
        f"<style>{STYLE}</style>",
        f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="6" class="card"/>',
        '<text x="20" y="32" class="note">1 GiB on one rank. Shorter is better.</text>',
    ]
    for index, pair in enumerate(pairs):
        y = TOP + GROUP * index
        lines += [
            f'<text x="20" y="{y - 4}" class="title">{pair.title}</text>',
            bar(y + 4, "Perdure", pair.perdure_ms, scale),
            bar(y + 8 + BAR, "VeloC", pair.veloc_ms, scale, pair.note),
        ]
    return "\n".join([*lines, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=DOCS / "speed.svg")
    parser.parse_args().output.write_text(draw(read_pairs(DOCS / "performance.md")))


if __name__ == "__main__":
    main()
