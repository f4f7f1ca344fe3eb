# SPDX-License-Identifier: GPL-2.0-or-later
"""The qhca launcher: start.py is its entry, and cli.py hands each subcommand to commands/."""

from . import paths

VERSION = (paths.REPO / "VERSION").read_text().strip()

# These subcommands work on the source, which an installation lacks.
CHECKOUT_COMMANDS = ("bench", "build", "check", "fuzz", "package")
