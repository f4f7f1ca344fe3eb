# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest's kernel says of itself: reports with their source lines, leaks and coverage."""
