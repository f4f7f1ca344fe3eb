# SPDX-License-Identifier: GPL-2.0-or-later
"""Becoming root of a user namespace, which lets an ordinary user mount and make bridges.

Ubuntu lets only a privileged process make one. There sudo makes one for us, once.
It maps only our own user, so what runs in it has no more rights than we have.
"""

import os
import subprocess
import threading
from functools import cache

from ..messages import LauncherError
from ..processes import Word
from .host import as_root

UNSHARE = ("unshare", "--map-root-user")
PURPOSE = "make a user namespace, which this system denies to ordinary users"

_lock = threading.Lock()


def _made_by_sudo() -> int:
    """Makes the namespace with sudo, and returns a descriptor that keeps it alive."""
    ourselves = ["setpriv", f"--reuid={os.geteuid()}", f"--regid={os.getegid()}", "--keep-groups"]
    ourselves += ["--inh-caps=+sys_admin", "--ambient-caps=+sys_admin"]
    command = [*as_root(PURPOSE), *ourselves, *UNSHARE, "sh", "-c", "echo $$; read -r _"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as holder:
        assert holder.stdout
        if pid := holder.stdout.readline().strip():
            return os.open(f"/proc/{pid}/ns/user", os.O_RDONLY)
        complaint = holder.communicate()[1].strip()
    raise LauncherError(f"this system gives you no user namespace, even with sudo: {complaint}")


@cache
def _namespace() -> int | None:
    """The descriptor of a namespace made with sudo; None if unshare works without it."""
    trial = subprocess.run([*UNSHARE, "--mount", "true"], capture_output=True, check=False)
    return _made_by_sudo() if trial.returncode else None


def enter() -> list[Word]:
    """The prefix that makes a command root of a user namespace."""
    with _lock:
        fd = _namespace()
    if fd is None:
        return list(UNSHARE)
    return ["nsenter", "--preserve-credentials", f"--user=/proc/{os.getpid()}/fd/{fd}"]
