# SPDX-License-Identifier: GPL-2.0-or-later
"""Running programs in a set of guests: everywhere at once, or as client and server."""
