# SPDX-License-Identifier: GPL-2.0-or-later
"""Plants faults in a copy of the source, one at a time.

A row of a table names no file, so that code can move. Its target is looked up
in the whole part, and must be there exactly once. These keys describe an edit:

old    Whole C tokens to replace. White space and comments do not count.
check  In place of `old`: the condition of the `if` that refuses with
       QHCA_REASON_<check> in its own braces.
new    What takes the target's place. The default is `false`.
in     The function or macro that holds the target, if there are several.
side   For the driver, `kernel` or `provider`, if both have the target.
also   A list of further edits, each with these keys and inheriting none.
"""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from c_source import Source, tokens_of

ROOT = Path(__file__).resolve().parents[2]

# The folders in which each part's targets are looked up, at any depth.
PARTS = {"card": ("hw/hca", "include/qhca"), "driver": ("guest-driver",)}
SIDES = {"driver": {"kernel": ("guest-driver/kernel",), "provider": ("guest-driver/provider",)}}
EDIT_KEYS = {"old", "check", "new", "in", "side"}
# What the card and its tests are built from.
CARD_SOURCES = ("hw", "include", "tests", "meson.build", "meson_options.txt", "VERSION")

Row = Mapping[str, Any]


class StaleFault(Exception):
    """A row does not name exactly one place in the source."""


@dataclass(frozen=True)
class Place:
    file: Path
    source: Source
    tokens: range

    @property
    def holder(self) -> str:
        return self.source.holder(self.tokens)

    @property
    def span(self) -> tuple[int, int]:
        return self.source.span(self.tokens)

    def __str__(self) -> str:
        holder = f"in {self.holder}" if self.holder else "outside any function"
        return f"{self.file}:{self.source.line(self.tokens)} {holder}"


parse = cache(Source)


class Tree:
    """The C files under `root`, as they were when first read."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[str, dict[Path, str]] = {}

    def sources(self, folders: Sequence[str], words: Sequence[str]) -> dict[Path, Source]:
        """Only files with all the words, since parsing the others would take most of the time."""
        return {
            file: parse(text)
            for folder in folders
            for file, text in self._texts(folder).items()
            if all(word in text for word in words)
        }

    def _texts(self, folder: str) -> dict[Path, str]:
        if folder not in self._folders:
            files = sorted((self._root / folder).rglob("*.[ch]"))
            self._folders[folder] = {f.relative_to(self._root): f.read_text() for f in files}
        return self._folders[folder]


@dataclass(frozen=True)
class Edit:
    folders: tuple[str, ...]
    old: str
    check: str
    new: str
    holder: str

    @staticmethod
    def of(part: str, row: Row) -> "Edit":
        if unknown := set(row) - EDIT_KEYS:
            raise StaleFault(f"there is no key `{min(unknown)}`")
        old, check = row.get("old", ""), row.get("check", "")
        if bool(tokens_of(old)) == bool(check):
            raise StaleFault("an edit needs either `old` or `check`")
        folders = SIDES.get(part, {}).get(row["side"]) if "side" in row else PARTS[part]
        if not folders:
            raise StaleFault(f"the {part} has no side `{row['side']}`")
        return Edit(folders, old, check, row.get("new", "false"), row.get("in", ""))

    def candidates(self, tree: Tree) -> list[Place]:
        """Each place that has the target, whichever function holds it."""
        words = [f"QHCA_REASON_{self.check}"] if self.check else tokens_of(self.old)
        return [
            Place(file, source, tokens)
            for file, source in tree.sources(self.folders, words).items()
            for tokens in (source.find_checks(words[0]) if self.check else source.find(words))
        ]

    def locate(self, tree: Tree) -> Place:
        candidates = self.candidates(tree)
        found = [place for place in candidates if not self.holder or place.holder == self.holder]
        if len(found) == 1:
            return found[0]
        target = f"a check for {self.check}" if self.check else f"`{' '.join(self.old.split())}`"
        if not candidates:
            raise StaleFault(f"{target} is nowhere in {' or '.join(self.folders)}")
        if found:
            problem = f"is in {len(found)} places, so the row must say which"
        else:
            problem = f"is not in {self.holder}, but here"
        places = "".join(f"\n    {place}" for place in found or candidates)
        raise StaleFault(f"{target} {problem}:{places}")


@dataclass(frozen=True)
class Fault:
    """A row of one of the PARTS, less the keys that say how to catch it."""

    part: str
    row: Row

    @staticmethod
    def of(part: str, row: Row, other_keys: Sequence[str]) -> "Fault":
        return Fault(part, {key: value for key, value in row.items() if key not in other_keys})

    def edits(self) -> list[Edit]:
        first = {key: value for key, value in self.row.items() if key != "also"}
        return [Edit.of(self.part, row) for row in [first, *self.row.get("also", [])]]

    def applied(self, tree: Tree) -> dict[Path, str]:
        """The new text of each file that the fault changes."""
        located = [(edit.locate(tree), edit.new) for edit in self.edits()]
        texts: dict[Path, str] = {}
        edited_from: dict[Path, int] = {}
        # From the end of each file, so that no edit shifts the place of another.
        for place, new in sorted(located, key=lambda pair: pair[0].span, reverse=True):
            start, end = place.span
            if end > edited_from.get(place.file, end):
                raise StaleFault(f"two edits overlap at {place}")
            text = texts.get(place.file, place.source.text)
            texts[place.file] = text[:start] + new + text[end:]
            edited_from[place.file] = start
        return texts


def stale_rows(faults: Mapping[str, Fault], root: Path = ROOT) -> Iterator[str]:
    """A complaint about each fault that cannot be planted."""
    tree = Tree(root)
    for name, fault in faults.items():
        try:
            fault.applied(tree)
        except StaleFault as error:
            yield f"{name}: {error}"


def copy_sources(tree: Path, names: Sequence[str] = CARD_SOURCES, root: Path = ROOT) -> None:
    """Makes `names` in `tree` equal those in `root`.

    Equal files are left alone, so that they need not be compiled again.
    """
    for name in names:
        _delete_strays(tree / name, root / name)
        for source in [root / name, *(root / name).rglob("*")]:
            if not source.is_file():
                continue
            target = tree / source.relative_to(root)
            if not target.exists() or target.read_bytes() != source.read_bytes():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, target)


def _delete_strays(copy: Path, original: Path) -> None:
    """A file that has moved would otherwise be in the copy twice."""
    if copy.is_dir() and not copy.is_symlink():
        for child in list(copy.iterdir()):
            _delete_strays(child, original / child.name)
        if not original.is_dir():
            copy.rmdir()
    elif copy.is_file() and not original.is_file():
        copy.unlink()


@contextmanager
def planted(tree: Path, fault: Fault) -> Iterator[None]:
    """Within the block, the copy at `tree` has the fault."""
    if tree.resolve() == ROOT:
        raise ValueError("faults go into a copy, never into the checkout")
    texts = fault.applied(Tree(tree))
    originals = {file: (tree / file).read_text() for file in texts}
    try:
        for file, text in texts.items():
            (tree / file).write_text(text)
        yield
    finally:
        for file, text in originals.items():
            (tree / file).write_text(text)
