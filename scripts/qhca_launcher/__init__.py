# SPDX-License-Identifier: GPL-2.0-or-later
"""The qhca launcher."""

from . import paths

VERSION = (paths.REPO / "VERSION").read_text().strip()
