# SPDX-License-Identifier: GPL-2.0-or-later
"""Plants faults in a copy of the source, one at a time."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# What the card and its tests are built from.
SOURCES = ("hw", "include", "tests", "meson.build", "meson_options.txt", "VERSION")


class StaleFault(Exception):
    """The source no longer has the text that a fault replaces."""


@dataclass(frozen=True)
class Fault:
    """An edit of a file under hw/hca. Only white space in `old` may differ."""

    file: str
    old: str
    new: str

    def path(self, tree: Path) -> Path:
        return tree / "hw" / "hca" / self.file

    def applied(self, tree: Path) -> str:
        """The file's text with the fault in it."""
        if not self.path(tree).is_file():
            raise StaleFault(f"{self.file} does not exist")
        text = self.path(tree).read_text()
        pattern = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", self.old)))
        found = list(re.finditer(pattern, text))
        if len(found) != 1:
            raise StaleFault(f"{self.file} has {len(found)} of `{self.old}`")
        return text[: found[0].start()] + self.new + text[found[0].end() :]


def copy_sources(tree: Path) -> None:
    """Brings `tree` up to date, and leaves equal files alone for ninja's sake."""
    for name in SOURCES:
        top = ROOT / name
        for source in [top, *top.rglob("*")]:
            if not source.is_file():
                continue
            target = tree / source.relative_to(ROOT)
            if not target.exists() or target.read_bytes() != source.read_bytes():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, target)


@contextmanager
def planted(tree: Path, fault: Fault) -> Iterator[None]:
    """Within the block, the copy at `tree` has the fault."""
    if tree.resolve() == ROOT:
        raise ValueError("faults go into a copy, never into the checkout")
    path = fault.path(tree)
    faulty = fault.applied(tree)
    original = path.read_text()
    try:
        path.write_text(faulty)
        yield
    finally:
        path.write_text(original)
