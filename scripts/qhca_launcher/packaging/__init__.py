# SPDX-License-Identifier: GPL-2.0-or-later
"""Turning a built checkout into Debian packages, an archive, or the files that Meson installs."""
