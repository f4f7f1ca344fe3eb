# SPDX-License-Identifier: GPL-2.0-or-later
"""Plants faults in a copy of the source, one at a time."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

CARD = Path("hw/hca")
# What the card and its tests are built from.
CARD_SOURCES = ("hw", "include", "tests", "meson.build", "meson_options.txt", "VERSION")


class StaleFault(Exception):
    """The source no longer has the text that a fault replaces."""


@dataclass(frozen=True)
class Fault:
    """An edit of one file of the checkout. Only white space in `old` may differ."""

    file: Path
    old: str
    new: str

    def applied(self, tree: Path) -> str:
        """The file's text with the fault in it."""
        if not (tree / self.file).is_file():
            raise StaleFault(f"{self.file} does not exist")
        text = (tree / self.file).read_text()
        pattern = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", self.old)))
        found = list(re.finditer(pattern, text))
        if len(found) != 1:
            raise StaleFault(f"{self.file} has {len(found)} of `{self.old}`")
        return text[: found[0].start()] + self.new + text[found[0].end() :]


def copy_sources(tree: Path, names: Sequence[str] = CARD_SOURCES) -> None:
    """Brings `tree` up to date, and leaves equal files alone for the build's sake."""
    for name in names:
        top = ROOT / name
        for source in [top, *top.rglob("*")]:
            if not source.is_file():
                continue
            target = tree / source.relative_to(ROOT)
            if not target.exists() or target.read_bytes() != source.read_bytes():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, target)


@contextmanager
def planted(tree: Path, *faults: Fault) -> Iterator[None]:
    """Within the block, the copy at `tree` has the faults."""
    if tree.resolve() == ROOT:
        raise ValueError("faults go into a copy, never into the checkout")
    originals = {fault.file: (tree / fault.file).read_text() for fault in faults}
    try:
        for fault in faults:
            (tree / fault.file).write_text(fault.applied(tree))
        yield
    finally:
        for file, text in originals.items():
            (tree / file).write_text(text)
