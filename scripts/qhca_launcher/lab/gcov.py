# SPDX-License-Identifier: GPL-2.0-or-later
"""Which lines of the drivers the guests have run, by the kernel's gcov.

KCOV would not do, since it follows one task and so misses interrupts and work queues.
"""

import io
import itertools
import json
import os
import subprocess
import tarfile
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .. import paths
from ..channels.guest_agent import Agent
from ..messages import LauncherError, quote_tail
from .asking import output_of
from .source_lines import short_path

COMMAND = ["/usr/lib/qhca/pack-coverage"]
SECONDS = 300
MAX_FILES = 50_000
MAX_DEPTH = 16  # of a file below the top of its build

# How often each line has run, by source file and line number.
Counts = dict[Path, Counter[int]]


def fetch(agent: Agent) -> bytes:
    """The guest's counts, as a tar file."""
    return output_of(agent, COMMAND, SECONDS)


def _notes_of(name: str, builds: Sequence[Path]) -> Path | None:
    """The compiler's notes for these counts, whose name is where the build was at that time."""
    parts = f"{name.removesuffix('.gcda')}.gcno".rsplit("/", MAX_DEPTH)
    if ".." in parts or "" in parts[1:]:
        return None
    tails = (Path(*parts[start:]) for start in range(1, len(parts)))
    notes = (build / tail for tail in tails for build in builds)
    return next((file for file in notes if os.path.isfile(file)), None)


def _counts_in(archive: bytes, builds: Sequence[Path]) -> Iterator[tuple[Path, bytes]]:
    """The archive is a guest's, so no name in it becomes that of a file here."""
    seen = set()
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as tar:
        for member in itertools.islice(tar, MAX_FILES):
            is_counts = member.isreg() and not member.issparse() and member.name.endswith(".gcda")
            notes = _notes_of(f"/{member.name}", builds) if is_counts else None
            if notes and notes not in seen and (content := tar.extractfile(member)):
                seen.add(notes)
                yield notes, content.read()


def _run_gcov(files: Iterable[tuple[Path, bytes]]) -> list[str]:
    """A line of JSON for each object file."""
    with tempfile.TemporaryDirectory() as scratch:
        names = []
        for number, (notes, counts) in enumerate(files):
            Path(scratch, f"{number}.gcno").symlink_to(notes)
            Path(scratch, f"{number}.gcda").write_bytes(counts)
            names.append(f"{number}.gcda")
        if not names:
            return []
        command = ["gcov", "--json-format", "--stdout", *names]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
    if done.returncode:
        raise LauncherError(f"gcov failed:\n{quote_tail(done.stderr, 5)}")
    return done.stdout.splitlines()


def add(counts: Counts, archive: bytes, tree: Path, module_build: Path) -> None:
    try:
        objects = _run_gcov(_counts_in(archive, [tree, module_build]))
    except (tarfile.TarError, RecursionError) as error:
        raise LauncherError(f"its counts are damaged: {error}") from None
    for record in map(json.loads, objects):
        for file in record["files"]:
            name = short_path(file["file"], tree)
            # The inline functions of Linux's headers are no part of a driver.
            if "include" not in Path(name).parts:
                source = (paths.REPO if name.startswith("guest-driver/") else tree) / name
                for line in file["lines"]:
                    counts[source][line["line_number"]] += line["count"]


def _tracefile(counts: Counts) -> Iterator[str]:
    for source, lines in sorted(counts.items()):
        yield f"SF:{source}"
        yield from (f"DA:{number},{count}" for number, count in sorted(lines.items()))
        yield from (f"LH:{len(+lines)}", f"LF:{len(lines)}", "end_of_record")


def _listing(counts: Counts, tree: Path) -> Iterator[str]:
    """Each line says where it is from, so that grep's answers do too."""
    for source, lines in sorted(counts.items()):
        name = short_path(str(source), tree)
        texts = source.read_text(errors="replace").split("\n") if source.exists() else []
        for number, text in enumerate(texts, 1):
            if number in lines:
                yield f"{name}:{number}: {lines[number] or 'never':>8} {text}"


def _summary(counts: Counts, tree: Path) -> Iterator[str]:
    """A row for each folder, and then one for each file."""
    files = {short_path(str(source), tree): lines for source, lines in sorted(counts.items())}
    folders = defaultdict(list)
    for name, lines in files.items():
        folders[f"{os.path.dirname(name)}/"].append(lines)
    yield "reached   lines"
    rows = sorted(folders.items()) + [(name, [lines]) for name, lines in files.items()]
    for name, parts in rows:
        reached, total = sum(len(+each) for each in parts), sum(map(len, parts))
        yield f"{reached:7} {total:7} {100 * reached / total:5.1f}%  {name}"


def files_for(counts: Counts, tree: Path) -> dict[str, str]:
    """The text of each file of the report, by name."""
    files = {
        "summary.txt": _summary(counts, tree),
        "lines.txt": _listing(counts, tree),
        "lcov.info": _tracefile(counts),
    }
    return {name: "".join(f"{line}\n" for line in lines) for name, lines in files.items()}
