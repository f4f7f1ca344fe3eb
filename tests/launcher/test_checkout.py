# SPDX-License-Identifier: GPL-2.0-or-later
"""The edit loop, for a user with no privilege, in a checkout with an awkward path."""

import subprocess

import pytest

from qhca_launcher.paths import REPO

# An overlay makes a copy of the built checkout in no time. The inner
# namespace has an ordinary user, who can neither mount nor chown nor sudo.
AS_USER_IN_A_COPY = """
mount -t tmpfs tmpfs "$1"
cd "$1"
mkdir upper work "$2"
mkdir lower
mount --rbind "$3" lower
mount -t overlay overlay "$2" -o userxattr,lowerdir=lower,upperdir=upper,workdir=work
cd "$2"
mkdir "$1/run"
mount --bind "$1/run" /run
XDG_RUNTIME_DIR=/run exec unshare --map-user=1000 --map-group=1000 sh -ec "$4"
"""

EDIT_AND_RUN = """
./qhca build 2>/dev/null
./qhca build
echo unchanged >&2
echo 'MODULE_INFO(edited, "yes");' >>guest-driver/kernel/main.c
./qhca run -n 1 --timeout 120 -- modinfo -F edited qhca
echo 'driver edited' >&2
touch hw/hca/hca.c
./qhca build
"""


@pytest.mark.slow
def test_only_what_was_edited_is_rebuilt(tmp_path):
    namespace = ["unshare", "--mount", "--map-root-user", "sh", "-ec", AS_USER_IN_A_COPY, "sh"]
    done = subprocess.run(
        [*namespace, tmp_path, "a space, a: colon", REPO, EDIT_AND_RUN],
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert (done.returncode, done.stdout) == (0, "[0] yes\n"), done.stderr
    aside = ("qhca: still", "qhca: warning", "qhca: booting the kernel once")
    assert [line for line in done.stderr.splitlines() if not line.startswith(aside)] == [
        "unchanged",
        "qhca: building the kernel module",
        "qhca: packing the driver for the guests",
        "driver edited",
        "qhca: building QEMU with the card",
    ]
