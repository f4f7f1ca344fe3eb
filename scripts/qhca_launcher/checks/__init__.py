# SPDX-License-Identifier: GPL-2.0-or-later
"""The linters and test suites that `qhca check` runs.

Each is a function that takes a Request and yields a Case for each single test.
"""
