# SPDX-License-Identifier: GPL-2.0-or-later
"""What is settled before a guest starts: its plan, and its processes' command lines."""
