# SPDX-License-Identifier: GPL-2.0-or-later
"""Make Debian packages for hosts and guests, and a relocatable archive.

They go to build/packages, and their paths are printed. docs/install.md and docs/ci.md
show their use.
"""

import argparse

from .. import builder
from ..messages import UsageError
from ..packaging import archive, debs

KINDS = {"host": debs.for_host, "guest": debs.for_guest, "archive": archive.build}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("kinds", nargs="*", metavar="KIND", help=f"only these of: {', '.join(KINDS)}")
    add("--no-build", action="store_true", help="use the QEMU and guests that were last built")


def main(args: argparse.Namespace) -> int:
    for kind in args.kinds:
        if kind not in KINDS:
            raise UsageError(f"there is no package {kind!r}: choose from {', '.join(KINDS)}")
    (builder.last_built if args.no_build else builder.build)()
    for kind in dict.fromkeys(args.kinds or KINDS):
        print(*KINDS[kind](), sep="\n", flush=True)
    return 0
