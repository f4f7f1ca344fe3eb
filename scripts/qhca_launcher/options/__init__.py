# SPDX-License-Identifier: GPL-2.0-or-later
"""Command-line options: those that describe the guests, and what all subcommands parse alike."""
