# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes the launcher's manual page and shell completions, made from its argument parser.

Usage: cli_references.py SHARE, where SHARE is an installation's PREFIX/share. It is a
program of its own because it loads every subcommand, including the one that packages them.
"""

import argparse
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from qhca_launcher import VERSION, cli, paths
from qhca_launcher.builder import debian
from qhca_launcher.builder.steps import step
from qhca_launcher.packaging import files
from qhca_launcher.terminal import exit_status

# These are unpacked from Debian 13, since Debian 12's versions have other interfaces.
GENERATORS = ("python3-argparse-manpage", "python3-shtab")
GENERATORS_FOLDER = paths.TOOLS / "references"

COMPLETIONS = {"bash": "bash-completion/completions/qhca", "zsh": "zsh/site-functions/_qhca"}


def _generator(name: str) -> ModuleType:
    step(
        "references",
        "fetching the generators of the manual page and the completions",
        lambda running: debian.unpack(running, GENERATORS, GENERATORS_FOLDER),
        inputs=[GENERATORS],
        outputs=[GENERATORS_FOLDER],
    )
    sys.path.insert(0, str(GENERATORS_FOLDER / "usr/lib/python3/dist-packages"))
    try:
        return importlib.import_module(name)
    finally:
        del sys.path[0]


def _subparsers(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for subparser in action.choices.values():
                yield subparser
                yield from _subparsers(subparser)


def manual_page() -> str:
    parser = cli.make_parser(installed=True)
    for subparser in _subparsers(parser):
        # The first line is the subcommand's summary, which the page shows already.
        subparser.description = (subparser.description or "").partition("\n")[2].strip()
    page = _generator("argparse_manpage.manpage").Manpage(parser, format="single-commands-section")
    page.source = f"qhca {VERSION}"
    page.manual = "User Commands"
    page.description = "run guests that have an emulated RDMA card"
    page.parse_include(files.TEMPLATES / "qhca.1.include")
    return str(page)


def completion(shell: str) -> str:
    shtab = _generator("shtab")
    parser = cli.make_parser(installed=True)
    kinds: dict[object, object] = {"DIR": shtab.DIRECTORY, "DIR[:ro]": shtab.DIRECTORY}
    kinds |= {"FILE": shtab.FILE, "PATH": shtab.FILE}
    for subparser in _subparsers(parser):
        for action in subparser._actions:
            if action.metavar in kinds:
                vars(action)["complete"] = kinds[action.metavar]
            elif isinstance(action.metavar, tuple):
                # shtab tells zsh of only one value for an option, such as --on, that has more.
                others = "".join(f":{name}: " for name in action.metavar[1:])
                vars(action)["complete"] = {"zsh": f" {others}", "bash": ""}
    return str(shtab.complete(parser, shell))


def main(share: Path) -> int:
    files.write(share / "man/man1/qhca.1", manual_page())
    for shell, name in COMPLETIONS.items():
        files.write(share / name, completion(shell))
    return 0


if __name__ == "__main__":
    sys.exit(exit_status.run(lambda: main(Path(sys.argv[1]))))
