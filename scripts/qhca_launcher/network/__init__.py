# SPDX-License-Identifier: GPL-2.0-or-later
"""What joins the guests' ports: socket pairs, shared memory, a bridge, and MACsec's keys."""
