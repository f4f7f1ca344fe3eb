# SPDX-License-Identifier: GPL-2.0-or-later
"""The code in the manual, for the tests that run it."""

import re
import shlex
import textwrap
from dataclasses import dataclass

from qhca_launcher.paths import REPO

PAGES = {page.name: page for page in (REPO / "README.md", *sorted(REPO.glob("docs/**/*.md")))}

CODE = re.compile(
    r"^ *(?P<fence>```|~~~)(?P<language>.*)\n(?P<fenced>(?:.*\n)*?) *(?P=fence)$"
    r"|(?<=\n\n)(?P<indented>(?: {4}|\t).*\n(?:\n*(?: {4}|\t).*\n)*)"
    # A whole command within a sentence or a table
    r"|`(?P<inline>\./qhca run (?:[^`\n]+ )?-- [^`\n]+)`",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Step:
    command: str
    shown: str | None = None  # the output under it, in a `console` block

    @property
    def words(self):
        return shlex.split(self.command.replace("\\\n", ""), comments=True)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def steps(self):
        """Its commands, if it is a block of shell."""
        if self.language == "console":
            parts = re.split(r"^\$ ", self.text, flags=re.MULTILINE)[1:]
            return [Step(*_first_command(part)) for part in parts]
        steps, rest = [], self.text
        while rest and self.language in ("sh", ""):
            command, rest = _first_command(rest)
            steps.append(Step(command))
        return [step for step in steps if step.command and not step.command.startswith("#")]


def _first_command(text):
    """The command, which a backslash or a quote may continue over lines, and the rest."""
    for end in re.finditer(r"(?<!\\)\n", text):
        try:
            shlex.split(text[: end.start()], comments=True)
        except ValueError:
            continue
        return text[: end.start()].strip(), text[end.end() :]
    return text.strip(), ""


def blocks_in(page, text):
    for match in CODE.finditer(text):
        code = match["fenced"] or match["indented"] or f"{match['inline']}\n"
        line = text.count("\n", 0, match.start()) + 1
        yield Block(page, line, match["language"] or "", textwrap.dedent(code))


def blocks_of(page):
    return list(blocks_in(page, PAGES[page].read_text()))


def block_with(page, phrase):
    blocks = [block for block in blocks_of(page) if phrase in block.text]
    assert len(blocks) == 1, f"{page} has {len(blocks)} blocks with {phrase!r}, not one"
    return blocks[0]


def from_manual(page, phrase):
    """The page's one block of code that has this phrase, for the caller to run.

    Both must be literal strings: by them test_manual.py knows that the block has a test.
    """
    return block_with(page, phrase).text
