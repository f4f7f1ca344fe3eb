# SPDX-License-Identifier: GPL-2.0-or-later
"""The user's end of a command: standard streams, signals and the exit status."""
