# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line that runs a script in a guest, and stops it at the first failure."""

# A user's system may lack bash, and its sh may lack pipefail.
_CHOOSE = """\
if command -v bash >/dev/null; then exec bash -e -o pipefail -c -- "$1"; fi
sh=$(command -v sh) || sh=/bin/sh
if "$sh" -o pipefail -c : 2>/dev/null; then exec "$sh" -e -o pipefail -c -- "$1" "$0"; fi
exec "$sh" -e -c -- "$1" "$0"
"""


def command_for(script: str, has_users_system: bool) -> list[str]:
    """has_users_system is true with --root and --image."""
    if has_users_system:
        return ["/bin/sh", "-c", _CHOOSE, "sh", script]
    return ["bash", "-e", "-o", "pipefail", "-c", "--", script]
