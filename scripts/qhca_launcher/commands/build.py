# SPDX-License-Identifier: GPL-2.0-or-later
"""Install and build whatever is missing or out of date."""

import argparse

from .. import builder
from ..builder import programs
from ..builder.kernel import BOOKWORM
from ..options.guest_arguments import kernel_choice
from ..options.guest_options import GuestOptions
from ..options.nics import MLX5, NATIVE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "for this kernel, as with run"
    parser.add_argument("--kernel", type=kernel_choice, metavar="PATH", help=text)


def main(args: argparse.Namespace) -> int:
    nic = MLX5 if args.kernel == BOOKWORM else NATIVE
    builder.build(chosen=GuestOptions(kernel=args.kernel, nic=(nic,)).chosen_kernel)
    for program in programs.ALL:  # so that later runs need no mirror
        program.fetch()
    return 0
