# SPDX-License-Identifier: GPL-2.0-or-later
"""Which test runs each block of the manual. docs/testing.md gives the rules."""

import ast
import re
import shlex
import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path

from manual_support import PAGES, Step, block_with, blocks_of
from qhca_launcher.paths import REPO

EXCEPTIONS = tomllib.loads((Path(__file__).parent / "manual_exceptions.toml").read_text())

# Commands that leave the host as it is. Any other needs a test that makes a place for it.
HARMLESS = re.compile(
    r"(\w+=\S+ )*(\./qhca (?!check|.*tap:)|\./qhca check .*(-k|--only) )"
    r"|tests/|meson test |echo "
    r"|\w+='[^']*'\s*(#.*)?$"
)


@cache
def taken_by_tests():
    """The file of each block that a test takes from its page."""
    return {
        block_with(*map(ast.literal_eval, node.args)): file.relative_to(REPO)
        for file in REPO.glob("tests/*/test_*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "from_manual"
    }


def is_left_to_its_page(block):
    declared = [block_with(row["page"], row["phrase"]) for row in EXCEPTIONS["block"]]
    return block not in taken_by_tests() and block not in declared


def exception_for(step):
    return next((row for row in EXCEPTIONS["command"] if Step(row["is"]).words == step.words), None)


def can_be_walked(block):
    try:
        return block.steps and all(
            exception_for(step) or HARMLESS.match(step.command) for step in block.steps
        )
    except ValueError:  # an open quote: it is not shell
        return False


def walked_steps(page):
    """The page's commands that no other test takes."""
    blocks = filter(can_be_walked, filter(is_left_to_its_page, blocks_of(page)))
    return [step for block in blocks for step in block.steps]


@cache
def walks():
    """What to run for each page. A `run` that an earlier page has too is not booted twice."""
    seen, by_page = set(), {}
    for page in PAGES:
        for step in walked_steps(page):
            if row := exception_for(step):
                if "run" in row:
                    by_page.setdefault(page, []).append(replace(step, command=row["run"]))
            elif step.shown is not None or shlex.join(step.words) not in seen:
                by_page.setdefault(page, []).append(step)
                if step.words[:2] == ["./qhca", "run"]:
                    seen.add(shlex.join(step.words))
    return by_page
