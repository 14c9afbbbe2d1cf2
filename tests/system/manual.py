"""Reads README.md and docs/, for the tests of their examples. Python's own tests use it too."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]

PARTS = re.compile(
    r"""^(?P<indent>[ ]*)(?P<fence>```+|~~~+)(?P<language>.*)\n(?P<fenced>(?:.*\n)*?)[ ]*(?P=fence)$
      | (?<=\n\n)(?P<indented>(?:(?:[ ]{4}|\t).*\n+)+)
      | ^(?P<level>\#+)[ ](?P<heading>.*)""",
    re.MULTILINE | re.VERBOSE,
)


class Block(NamedTuple):
    path: Path
    line: int
    section: str  # As in a link: "api.md#restore", or "api.md" for what comes before any.
    language: str  # An indented block counts as "sh".
    text: str

    def __str__(self):
        return f"{self.path.name}:{self.line}"


class Page:
    def __init__(self, path):
        self.path = path
        self.anchors = set()
        self.blocks = []
        text = path.read_text()
        self.prose = PARTS.sub(lambda part: part["heading"] or "", text)
        section = path.name
        for part in PARTS.finditer(text):
            if part["heading"]:
                anchor = self._add_anchor(part["heading"])
                section = path.name if part["level"] == "#" else f"{path.name}#{anchor}"
                continue
            group = "fenced" if part["fence"] else "indented"
            line = text.count("\n", 0, part.start(group)) + 1
            language = part["language"].strip() if part["fence"] else "sh"
            self.blocks.append(Block(path, line, section, language, textwrap.dedent(part[group])))

    def _add_anchor(self, heading):
        """As GitHub makes it."""
        anchor = plain = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in self.anchors:
            repeats += 1
            anchor = f"{plain}-{repeats}"
        self.anchors.add(anchor)
        return anchor


PAGES = {path: Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCKS = [block for page in PAGES.values() for block in page.blocks]


def blocks_in(*languages, section=None):
    return [b for b in BLOCKS if b.language in languages and section in (None, b.section)]


class Stage:
    """Moves an example from the manual's cluster to a test's own folder and servers."""

    def __init__(self, folder, pools):
        self._folder = folder
        self._pools = pools
        self._addresses = {}
        for name in ("lustre/me", "nvme/tmp", "nvme/ada", "home/ada", "mnt/ram"):
            (folder / name).mkdir(parents=True)

    def pool(self, host):
        if host not in self._addresses:
            self._addresses[host] = self._pools.start().address
        return self._addresses[host]

    def adapt(self, text):
        text = re.sub(r"(?<![\w/}])/(?=(lustre|nvme|home/ada|mnt/ram)\b)", f"{self._folder}/", text)
        text = re.sub(r"\b([a-z]\w*):7500\b", lambda found: self.pool(found[1]), text)
        text = re.sub(r"s3://[\w-]+", "s3://bucket", text)
        for hosts in re.findall(r"(?:pool|https?)://([^/\s]+)", text):
            for host in hosts.split(","):
                assert host in ("$SERVER", *self._addresses.values()), f"{host} isn't the test's"
        return text
