# SPDX-License-Identifier: GPL-2.0-or-later
"""Clean Debian 13 roots, for trying the packages as the manual tells a user to."""

import os
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from launch import qhca
from qhca_launcher.builder import debian, host
from qhca_launcher.builder.steps import fingerprint
from qhca_launcher.packaging.files import OUTPUT

USER = 1000
SECONDS = 1200
IN_ROOT = Path(__file__).with_name("in-root.sh")
HOOKS = (
    'printf "#!/bin/sh\\nexit 101\\n" | install /dev/stdin "$1/usr/sbin/policy-rc.d"',
    f'echo "user:x:{USER}:{USER}::/home/a user:/bin/bash" >>"$1/etc/passwd"',
)

# Runs its arguments as an ordinary user who can make no user namespace, as on Ubuntu.
WITHOUT_NAMESPACES = (
    *("unshare", "--map-root-user", "sh", "-ec"),
    f'echo 1 >/proc/sys/user/max_user_namespaces; exec unshare --map-user={USER} "$@"',
    "sh",
)


def packages(kind):
    done = qhca("package", "--no-build", kind)
    assert done.returncode == 0, done.stderr
    return [Path(line) for line in done.stdout.splitlines()]


def succeed(command, **popen):
    popen = {"stdin": subprocess.DEVNULL, "timeout": SECONDS, **popen}
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", check=False, **popen
    )
    assert done.returncode == 0, f"{done.stdout[-6000:]}\n{done.stderr[-6000:]}"
    return done


def as_root(*command, **popen):
    return succeed([*host.as_root("make a clean Debian root"), *map(str, command)], **popen)


@dataclass(frozen=True)
class Root:
    folder: Path
    layers: tuple[str, ...] = ()  # the topmost first

    @property
    def out(self):
        """What scripts see as /srv/out."""
        return self.folder / "out"

    def _layer(self, inputs, make):
        name = fingerprint(self.layers, *inputs)
        made = self.folder / f"{name}.made"
        if not made.exists():
            as_root("rm", "-rf", "--one-file-system", self.folder / name)
            make(name)
            made.touch()
        return replace(self, layers=(name, *self.layers))

    def bootstrapped(self):
        """Only Debian's essential packages, and apt."""
        settings = [*debian.inherited_settings(), 'APT::Get::Assume-Yes "true";']
        command = ["mmdebstrap", "--mode=root", "--variant=apt", "--dpkgopt=force-unsafe-io"]
        command += [f"--aptopt={setting}" for setting in settings]
        command += [f"--customize-hook={hook}" for hook in HOOKS]
        source = f"deb {debian.mirror()} {debian.SUITE} main"
        self.out.mkdir(parents=True, exist_ok=True)

        def make(name):
            as_root(*command, debian.SUITE, name, source, cwd=self.folder)

        return self._layer(command, make)

    def after(self, script, *inputs):
        """This root as it is once root has run the script in the folder of packages."""
        whole = f"cd /srv/packages; apt-get update\n{script}\napt-get clean"
        return self._layer([script, *inputs], lambda name: print(self.run(whole, 0, name).stdout))

    def run(self, script, user=USER, keep_in=""):
        unshare = ["unshare", "--mount", "--pid", "--kill-child"]
        arguments = [":".join(self.layers), keep_in, OUTPUT, self.out, user, script]
        return as_root(*unshare, IN_ROOT, *arguments, cwd=self.folder)


def bare_root(scratch):
    """Yields the smallest root. To reuse roots between runs, name a folder in QHCA_TEST_ROOTS."""
    kept = os.environ.get("QHCA_TEST_ROOTS")
    OUTPUT.mkdir(exist_ok=True)
    try:
        yield Root(Path(kept).resolve() if kept else scratch).bootstrapped()
    finally:
        as_root("rm", "-rf", "--one-file-system", scratch)
