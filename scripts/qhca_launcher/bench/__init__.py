# SPDX-License-Identifier: GPL-2.0-or-later
"""The benchmark: the card beside Soft-RoCE and the host's own limits."""
