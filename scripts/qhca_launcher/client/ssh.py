# SPDX-License-Identifier: GPL-2.0-or-later
"""A session's files for ssh, and the settings of its clients, on the host and in the guests."""

from collections.abc import Iterable
from pathlib import Path

from .session import Session

# The guests' folder for these files. Their scripts know it too.
GUESTS_FOLDER = Path("/run/qhca/ssh")
CLIENT_KEY = "id_ed25519"
HOST_KEY = "host_key"
KNOWN_HOSTS = "known_hosts"
# The name in known_hosts of the one key that all guests have.
HOST_KEY_ALIAS = "qhca-guest"
# Serves one connection on standard input and output.
SERVE_ONE = ("/bin/sh", str(GUESTS_FOLDER / "sshd"), "-i")


def config_file(session: Session) -> Path:
    """It exists only with --internet."""
    return session.folder / "ssh_config"


def without_tokens(text: str) -> str:
    """Keeps ssh from replacing %h and the like."""
    return text.replace("%", "%%")


def _quoted(file: Path) -> str:
    escaped = without_tokens(str(file)).replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'


def host_block(names: Iterable[str], *settings: str) -> str:
    return "".join([f"Host {' '.join(names)}\n", *(f"    {setting}\n" for setting in settings)])


def client_settings(folder: Path) -> list[str]:
    """How a client logs in to a guest, with the keys in this folder and no others."""
    return [
        "User root",
        f"IdentityFile {_quoted(folder / CLIENT_KEY)}",
        "IdentitiesOnly yes",
        f"HostKeyAlias {HOST_KEY_ALIAS}",
        f"UserKnownHostsFile {_quoted(folder / KNOWN_HOSTS)}",
        "StrictHostKeyChecking yes",
        "CheckHostIP no",
        "UpdateHostKeys no",
        # Some releases' default takes an emulated guest a second.
        "KexAlgorithms curve25519-sha256",
    ]
