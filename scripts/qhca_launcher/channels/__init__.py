# SPDX-License-Identifier: GPL-2.0-or-later
"""What is spoken on the launcher's sockets: the frames of a guest's agent, and QMP."""
