# SPDX-License-Identifier: GPL-2.0-or-later
"""Install and build whatever is missing or out of date."""

import argparse

from .. import builder
from ..builder import programs


def add_arguments(_parser: argparse.ArgumentParser) -> None:
    pass


def main(_args: argparse.Namespace) -> int:
    builder.build()
    for program in programs.ALL:  # so that later runs need no mirror
        program.fetch()
    return 0
