# SPDX-License-Identifier: GPL-2.0-or-later
"""--internet: the run's keys, and sshd in each guest.

The guests reach each other's sshd through their cards. The host's ssh runs `qhca ssh --stdio`,
which has the agent start an sshd for that connection, so nothing listens on the host.
"""

import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from .. import paths
from ..client import ssh
from ..machine.plan import Plan
from ..messages import say
from ..network import ssh_keys
from ..options.places import HOME
from . import environment
from .scripts import FOLDER, SHELL_IN_ROOT, SYSTEM_IN_ROOT, Scripts

PORT = 22
# An image's own service keeps port 22, whenever it starts.
PORT_IN_IMAGE = 2222
AUTHORIZED_KEYS = "authorized_keys"
# By the variable that brings each to the guest's script.
KEY_FILES = {
    "CLIENT_KEY": ssh.CLIENT_KEY,
    "HOST_KEY": ssh.HOST_KEY,
    "KNOWN_HOSTS": ssh.KNOWN_HOSTS,
    "AUTHORIZED_KEYS": AUTHORIZED_KEYS,
}


def _write_private(file: Path, text: str) -> None:
    file.touch(mode=0o600)
    file.write_bytes(os.fsencode(text))


def _proxy_script(plan: Plan) -> str:
    """A line of ssh_config could not hold every path. The variable says where sessions are."""
    session = plan.session
    launcher = [sys.executable, "-I", str(paths.REPO / "qhca")]
    place = shlex.quote(str(session.folder.parents[1]))
    command = shlex.join([*launcher, "ssh", "--session", session.name, "--stdio"])
    return f'export XDG_RUNTIME_DIR={place}\nexec {command} "$1"\n'


def _hosts_config(plan: Plan, proxy: Path) -> str:
    names = [f"guest{rank}" for rank in range(plan.options.count)]
    command = ssh.without_tokens(shlex.join(["/bin/sh", str(proxy)]))
    blocks = [ssh.host_block(names, *ssh.client_settings(plan.session.folder))]
    blocks += [
        ssh.host_block([name], f"ProxyCommand {command} {rank}") for rank, name in enumerate(names)
    ]
    return "".join(blocks)


def prepare(plan: Plan) -> None:
    """Makes the keys, and the host's ssh_config, in the session's folder."""
    folder = plan.session.folder
    client, host = ssh_keys.draw(), ssh_keys.draw()
    proxy = folder / "ssh-proxy"
    for file, text in {
        folder / ssh.CLIENT_KEY: client.private,
        folder / ssh.HOST_KEY: host.private,
        folder / AUTHORIZED_KEYS: f"{client.public}\n",
        folder / ssh.KNOWN_HOSTS: f"{ssh.HOST_KEY_ALIAS} {host.public}\n",
        proxy: _proxy_script(plan),
        ssh.config_file(plan.session): _hosts_config(plan, proxy),
    }.items():
        _write_private(file, text)


def _hosts_own_folders(plan: Plan, env: Mapping[str, str]) -> list[str]:
    """The guest's .ssh folders that are the host's, unless --mount names just that folder."""
    places = {Path(home, ".ssh") for home in (HOME, env["HOME"])}
    targets = {Path(share.target): share.folder for share in plan.shares}
    mirrored = [target for target, folder in targets.items() if target.resolve() == folder]
    named = [mount.folder for mount in plan.options.mount]
    return sorted(
        str(place)
        for place in places
        if place not in named and any(map(place.is_relative_to, mirrored))
    )


def _guests_config(plan: Plan, port: int, env: Mapping[str, str]) -> str:
    names = ["localhost", "127.0.0.1", *(word for pair in environment.names(plan) for word in pair)]
    config = ssh.host_block(names, f"Port {port}", *ssh.client_settings(ssh.GUESTS_FOLDER))
    if _hosts_own_folders(plan, env):
        # Or ssh would make a .ssh in a mounted home that has none.
        config += ssh.host_block(["*"], f"UserKnownHostsFile {ssh.GUESTS_FOLDER}/other_hosts")
    return config


def set_up(plan: Plan, rank: int, scripts: Scripts, env: Mapping[str, str]) -> None:
    """env is what the user's commands get, and so what sessions are to get."""
    port = PORT_IN_IMAGE if plan.options.image else PORT
    session = [f"{FOLDER}/ssh-session"]
    if plan.root:
        session = [*SHELL_IN_ROOT, SYSTEM_IN_ROOT + session[0]]
    settings = {name: (plan.session.folder / file).read_text() for name, file in KEY_FILES.items()}
    settings |= {
        "SYSTEM": "root" if plan.root else "image" if plan.options.image else "own",
        "PORT": str(port),
        "SESSION": shlex.join(session),
        "CLIENT_CONFIG": _guests_config(plan, port, env),
    }
    words = shlex.join(f"{name}={value}" for name, value in env.items())
    variables = os.fsencode(f"home={shlex.quote(env['HOME'])}\nset -- {words}\n")
    if lack := scripts.run([f"{FOLDER}/ssh-setup"], "its sshd did not start", settings, variables):
        say(f"guest {rank}: {lack.strip()}")


def hide_hosts_settings(plan: Plan, scripts: Scripts, env: Mapping[str, str]) -> None:
    """Covers the host user's .ssh with an empty folder, once the host's folders are mounted."""
    if places := _hosts_own_folders(plan, env):
        script = 'for place; do [ ! -d "$place" ] || mount -t tmpfs -o mode=700 none "$place"; done'
        shell = SHELL_IN_ROOT if plan.root else ("sh",)
        scripts.run([*shell, "-ec", script, "sh", *places], "the host's .ssh was not covered")
