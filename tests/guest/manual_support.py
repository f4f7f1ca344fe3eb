# SPDX-License-Identifier: GPL-2.0-or-later
"""The blocks of code in the manual, for the tests that run them."""

import os
import re
import subprocess
import tempfile

from qhca_launcher.paths import REPO


def blocks_of(page, language=r"\w+"):
    text = (REPO / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def from_manual(page, phrase):
    """The page's one block of code that has this phrase."""
    [block] = [block for block in blocks_of(page) if phrase in block]
    return block


def steps_of(name):
    """Each command of the page, with the lines that it shows under it."""
    for block in blocks_of(f"{name}.md", "console"):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = step.splitlines()
            yield command, [line for line in shown if line != "..."]


def without_numbers(text):
    return re.sub(r" +", " ", re.sub(r"0x[0-9a-f]+|\d+(\.\d+)?", "N", text))


def walk_through(name):
    steps = list(steps_of(name))
    assert len(steps) > 3
    background = []
    # A runtime folder of its own keeps this apart from the user's guests.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        how = {"shell": True, "cwd": REPO, "env": os.environ | {"XDG_RUNTIME_DIR": folder}}
        try:
            for command, shown in steps:
                if command.endswith("&"):
                    background.append(subprocess.Popen(command[:-1], **how))
                    continue
                output = subprocess.check_output(
                    command, stdin=subprocess.DEVNULL, text=True, timeout=600, **how
                )
                print(f"$ {command}\n{output}")
                for line in shown:
                    assert without_numbers(line) in without_numbers(output)
        finally:
            subprocess.run("./qhca down", check=False, **how)
            statuses = [process.wait() for process in background]
    assert not any(statuses)
