# SPDX-License-Identifier: GPL-2.0-or-later
"""Compares the output that a page shows with that of a real run."""

import re

OMISSION = "..."

# All that differs from run to run. Any other number must be the one on the page.
MEASURED = r"\d+(?:\.\d+)?(?= (?:s|ms|us|microseconds|MiB/s|messages/s)\b)"
RANDOM = r"(?:(?<=\b(?:QP|CQ|MR|MW|PD) )|(?<=\b(?:SRQ|key) ))0x[0-9a-f]+|(?<=\bat )0x7f[0-9a-f]{10}"

# What the launcher says on the side, such as what it builds first.
ASIDES = r"(?:qhca: .*\n)*"


def _tidy(text):
    """A column is as wide as its widest cell, which may be one that varies."""
    return [" ".join(line.split()) for line in text.splitlines()]


def _pattern(shown):
    """A random number may be any, but where the page repeats one, the run must too."""
    named = set()

    def piece(match):
        if match["measured"]:
            return r"\d+(?:\.\d+)?"
        if not (number := match["random"]):
            return re.escape(match[0])
        if number in named:
            return f"(?P=n{number})"
        named.add(number)
        return f"(?P<n{number}>0x[0-9a-f]+)"

    def line_pattern(line):
        if line == OMISSION:
            return r"(?:.*\n)*"
        pieces = re.sub(rf"(?P<random>{RANDOM})|(?P<measured>{MEASURED})|\w+|.", piece, line)
        return f"{pieces}\n{ASIDES}"

    return ASIDES + "".join(map(line_pattern, _tidy(shown)))


def agrees(shown, output):
    """Whether the page shows all of the output, or says by `...` where it leaves lines out."""
    return bool(re.fullmatch(_pattern(shown), "".join(f"{line}\n" for line in _tidy(output))))
