# SPDX-License-Identifier: GPL-2.0-or-later
"""What all checks share. A check takes a Request, and yields a Case for each single test."""

import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import environ
from pathlib import Path

from .. import paths
from ..processes import Word, tied


@dataclass(frozen=True)
class Request:
    """How the user has narrowed a check."""

    files: Sequence[Path] = ()  # only these, if any
    keyword: str | None = None  # pytest's -k
    build: bool = True
    slow: bool = False  # also the tests that are marked so


@dataclass(frozen=True)
class Case:
    name: str
    passed: bool
    detail: str = ""  # shown if it has failed


Check = Callable[[Request], Iterator[Case]]


def capture(command: Sequence[Word], env: Mapping[str, str] | None = None) -> tuple[bool, str]:
    """Whether the command succeeded, and all that it printed."""
    done = subprocess.run(
        tied(command, "TERM"),
        cwd=paths.REPO,
        env={**environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    return done.returncode == 0, done.stdout


def source_files(request: Request, *suffixes: str) -> list[Path]:
    """The project's files, relative to the checkout, whether git knows them yet or not."""
    found: list[Path] = []
    for top in request.files or paths.REPO.iterdir():
        if top != paths.BUILD and (top.name == ".ci" or not top.name.startswith(".")):
            found += top.rglob("*") if top.is_dir() else [top]
    return sorted(
        file.relative_to(paths.REPO) for file in found if file.suffix in suffixes and file.is_file()
    )
