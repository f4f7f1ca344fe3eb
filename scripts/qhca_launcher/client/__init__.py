# SPDX-License-Identifier: GPL-2.0-or-later
"""Reaching guests and cards that already run, from any process."""
