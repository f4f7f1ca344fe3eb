# SPDX-License-Identifier: GPL-2.0-or-later
"""One module for each subcommand; cli.py says what a module provides."""
