# SPDX-License-Identifier: GPL-2.0-or-later
"""Building and running the fuzz targets of tests/fuzz."""
