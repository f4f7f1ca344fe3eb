# SPDX-License-Identifier: GPL-2.0-or-later
"""--internet: how the apt of qhca's own Debian reaches the mirror that the host uses."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from .. import paths
from ..builder import debian
from ..builder.steps import Step, replacing, step
from ..machine.slirp import HOST_NAME
from ..messages import LauncherError

SCHEMES = ("http", "https")
LOOPBACK = re.compile(r'(://(?:[^/@"]*@)?)(?:localhost|127\.0\.0\.1)(?=[:/"]|$)')
# Such a setting names a program, which only the host has.
PROXY_FINDER = re.compile(r"\S*Auto-?Detect ", re.IGNORECASE)


def _hosts_mirror() -> str:
    """Asking apt takes a second, so the answer is kept until its settings change."""
    answer = paths.BUILD / "mirror"

    def ask(_running: Step) -> None:
        found = ""
        # The host of an installation may be no Debian, and have no mmdebstrap or no apt.
        with suppress(FileNotFoundError, LauncherError):
            found = debian.mirror()
        with replacing(answer) as new:
            new.write_text(found if found.partition("://")[0] in SCHEMES else "")

    inputs = [Path("/etc/apt"), os.environ.get("APT_CONFIG")]
    step("mirror", "finding the host's Debian mirror", ask, inputs=inputs, outputs=[answer])
    return answer.read_text()


def _is_exempt_from_proxy(host: str) -> bool:
    domains = filter(None, re.split(r"[, ]+", os.environ.get("no_proxy", "")))
    return host == HOST_NAME or any(map(host.endswith, domains))


def _seen_from_guest(text: str) -> str:
    return LOOPBACK.sub(rf"\1{HOST_NAME}", text)


def _settings(mirror: str) -> list[str]:
    """Of two lines for one setting, apt takes the later."""
    lines = [
        f'Acquire::{scheme}::Proxy "{proxy}";'
        for scheme in SCHEMES
        if (proxy := os.environ.get(f"{scheme}_proxy"))
    ]
    if shutil.which("apt-config"):
        lines += [line for line in debian.inherited_settings() if not PROXY_FINDER.match(line)]
    with suppress(ValueError):  # apt will say what is wrong with this URL
        if (host := urlsplit(mirror).hostname) and _is_exempt_from_proxy(host):
            lines += [f'Acquire::{scheme}::Proxy::{host} "DIRECT";' for scheme in SCHEMES]
    return [*map(_seen_from_guest, lines), 'Acquire::Languages "none";']


def setup_env() -> dict[str, str]:
    """The variables for apt that the guest's script `internet` reads."""
    mirror = _seen_from_guest(os.environ.get("QHCA_MIRROR") or _hosts_mirror())
    return {"SUITE": debian.SUITE, "MIRROR": mirror, "APT_SETTINGS": "\n".join(_settings(mirror))}
