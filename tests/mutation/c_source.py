# SPDX-License-Identifier: GPL-2.0-or-later
"""Reads just enough C to find tokens, the function that holds them, and checks."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

TOKEN = re.compile(
    r"""
    /\*.*?\*/ | //[^\n]* | \\\n                     # skipped, like white space
    | ( "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
      | \w+
      | \.\.\. | -> | \+\+ | -- | && | \|\| | \#\# | <<=? | >>=? | [-+*/%&|^!=<>]=
      | \S )
    """,
    re.DOTALL | re.VERBOSE,
)
DIRECTIVE = re.compile(r"\#(?:\\\n|/\*.*?\*/|[^\n])*", re.DOTALL)
CLOSERS = {"(": ")", "[": "]", "{": "}"}


def tokens_of(text: str) -> list[str]:
    return [token for token in TOKEN.findall(text) if token]


class Source:
    """One file. A place in it is a range of indexes into `tokens`."""

    def __init__(self, text: str) -> None:
        self.text = text
        matches = [match for match in TOKEN.finditer(text) if match[1]]
        self.tokens = [match[1] for match in matches]
        self._spans = [match.span() for match in matches]

    def span(self, place: range) -> tuple[int, int]:
        """Where the place starts and ends in `text`."""
        return self._spans[place[0]][0], self._spans[place[-1]][1]

    def line(self, place: range) -> int:
        return self.text.count("\n", 0, self.span(place)[0]) + 1

    def holder(self, place: range) -> str:
        """The name of the function or macro that holds the place, or "" outside any."""
        return next((name for name, body in self._definitions if place[0] in body), "")

    def find(self, tokens: Sequence[str]) -> Iterator[range]:
        wanted = list(tokens)
        for start in self._indexes_of(wanted[0]):
            if self.tokens[start : start + len(wanted)] == wanted:
                yield range(start, start + len(wanted))

    def find_checks(self, reason: str) -> Iterator[range]:
        """The condition of each `if` whose own body, not a nested block, gives the reason."""
        for start in self._indexes_of("if"):
            if self.tokens[start + 1] != "(":  # an #if
                continue
            end = self._closer(start + 1)
            if self.tokens[end + 1] == "{" and reason in self._given_in(end + 1):
                yield range(start + 2, end)

    def _indexes_of(self, wanted: str) -> list[int]:
        return [index for index, token in enumerate(self.tokens) if token == wanted]

    def _closer(self, opener: int) -> int:
        """The index of the matching bracket."""
        depth = 0
        steps = {self.tokens[opener]: 1, CLOSERS[self.tokens[opener]]: -1}
        for index in range(opener, len(self.tokens)):
            depth += steps.get(self.tokens[index], 0)
            if not depth:
                return index
        return len(self.tokens) - 1

    def _given_in(self, block: int) -> Iterator[str]:
        """The block's tokens, but for nested blocks and what is only compared."""
        index, end = block + 1, self._closer(block)
        while index < end:
            if self.tokens[index] == "{":
                index = self._closer(index)
            elif self.tokens[index - 1] not in ("==", "!="):
                yield self.tokens[index]
            index += 1

    @cached_property
    def _definitions(self) -> list[tuple[str, range]]:
        """Macros and functions. A macro within a function counts as part of that."""
        found = []
        index, name, named_at = 0, "", 0
        while index < len(self.tokens):
            token, end = self.tokens[index], index
            if token == "#":
                end = self._end_of_directive(index)
                if self.tokens[index + 1] == "define":
                    found.append((self.tokens[index + 2], range(index, end + 1)))
            elif token == "(":
                end = self._closer(index)
                # Attributes such as __printf(1, 2) may stand before or after the name.
                if not self.tokens[index - 1].startswith(("__", "G_GNUC_")):
                    name, named_at = self.tokens[index - 1], index - 1
            elif token == "{":
                end = self._closer(index)
                if name and self.tokens[index - 1] == ")":
                    found.append((name, range(named_at, end + 1)))
                name = ""
            index = end + 1
        return found

    def _end_of_directive(self, index: int) -> int:
        directive = DIRECTIVE.match(self.text, self._spans[index][0])
        assert directive
        return index + len(tokens_of(directive[0])) - 1
