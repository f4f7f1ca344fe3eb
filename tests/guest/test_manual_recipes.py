# SPDX-License-Identifier: GPL-2.0-or-later
"""Blocks of the manual that need a place made for them, and that no other test runs."""

import json
import shlex
import subprocess

import pytest
import yaml

from driver_support import rping, wait_for_gid
from manual_support import Step, from_manual
from manual_walk import walk_through
from programs_support import eventually
from qhca_launcher import paths
from qhca_launcher.builder import sandbox
from qhca_launcher.builder.kernel import Kernel
from qhca_launcher.network import wires as network
from qhca_launcher.options.guest_options import GuestOptions

STOPPED = ["-S", "-nodefaults", "-display", "none"]

# The sandbox throws away what is installed. It has the guests' headers, but not their kernel.
AS_IN_A_GUEST = """
uname() { echo "$RELEASE"; }
depmod() { command depmod "$RELEASE"; }
modprobe() { command modprobe --set-version "$RELEASE" --show-depends "$@"; }
cp -r include guest-driver /tmp
cd /tmp
"""


def test_qemu_command_line(tmp_path):
    """In a network namespace, where QEMU may make the TAP device."""
    (tmp_path / "build").symlink_to(paths.BUILD)
    (tmp_path / "guest.img").write_bytes(bytes(1 << 20))
    script = from_manual("qemu.md", "guest.img").strip() + ' "$@"'
    namespaces = ["unshare", "--map-root-user", "--net"]
    output = subprocess.check_output(
        [*namespaces, "sh", "-c", script, "sh", *STOPPED, "-monitor", "stdio"],
        input="info pci\ninfo network\nquit\n",
        cwd=tmp_path,
        text=True,
        timeout=60,
    )
    assert "PCI device 1af4:10f8" in output
    assert "type=tap,ifname=tap0" in output


@pytest.mark.slow
def test_qmp_commands(boot):
    guest = boot(count=1, fresh=True)[0]
    look, break_it = map(json.loads, from_manual("qemu.md", '"qom-set"').splitlines())
    guest.qmp(break_it["execute"], **break_it["arguments"])
    eventually(lambda: "card_fatal" in str(guest.qmp(look["execute"], **look["arguments"])), True)
    guest.new_console()


def test_shared_memory_link():
    """Each QEMU has its link for as long as the other runs."""
    lines = from_manual("networking.md", "side=0").splitlines()
    qemus = []
    try:
        for line, wire in zip(lines, network.connect(GuestOptions.of({})), strict=True):
            options = dict(each.partition("=")[::2] for each in line.split()[1].split(","))
            fds = f"{options['memory']}<&{wire.fds[0]} {options['socket']}<&{wire.fds[1]}"
            command = shlex.join([str(paths.QEMU), "-M", "q35", *STOPPED, "-monitor", "stdio"])
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            script = f"exec {command} {line} {fds}"
            qemus.append(subprocess.Popen(["bash", "-c", script], pass_fds=wire.fds, **pipes))
            wire.close()
        for qemu in qemus:
            output = qemu.communicate("info network\nquit\n", timeout=60)[0]
            assert (qemu.returncode, "\\ wire:" in output) == (0, True), output
    finally:
        for qemu in qemus:
            qemu.kill()


@pytest.mark.slow
def test_macsec_by_hand(boot):
    guests = boot(fresh=True)
    recipe = from_manual("macsec.md", "$KEY_A")
    keys = ["a5" * 16, "5a" * 16]
    for guest, peer in zip(guests, reversed(guests), strict=True):
        env = {"KEY_A": keys[guest.rank], "KEY_B": keys[peer.rank], "DEV": guest.netdev}
        address = f"10.1.0.{guest.rank + 1}"
        guest.run(
            recipe.replace("10.1.0.1", address), env=env | {"PEER_MAC": peer.get_property("mac")}
        )
        wait_for_gid(guest, address, "macsec0")
    rping(guests, "10.1.0.1")


@pytest.mark.slow
def test_module_builds_and_installs_by_hand():
    script = AS_IN_A_GUEST + from_manual("driver.md", "modules_install")
    # The guests' root has the headers' files, but neither pahole nor xz.
    flags = f"-j{sandbox.JOBS} -- CONFIG_DEBUG_INFO_BTF_MODULES= CONFIG_MODULE_COMPRESS_XZ="
    settings = [f"RELEASE={Kernel().release}", f"MAKEFLAGS={flags}"]
    command = sandbox.in_guest_root("env", *settings, "sh", "-ec", script)
    loaded = subprocess.check_output(command, text=True, timeout=600).splitlines()[-1]
    assert loaded.startswith(f"insmod /lib/modules/{Kernel().release}/updates/qhca.ko")


@pytest.mark.slow
def test_fuzzing_job():
    steps = yaml.safe_load(from_manual("fuzzing.md", "runs-on"))["fuzz"]["steps"]
    [loop] = [step["run"] for step in steps if "./qhca" in step.get("run", "")]
    [output] = walk_through([Step(loop.replace("--seconds 120", "--seconds 1 --seed 1"))])
    assert output.count(": no finding after") == 5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fixture"), [("test_rping", "guests"), ("test_with_options", "boot")]
)
def test_examples_of_tests(name, fixture, request):
    defined = {}
    exec(from_manual("testing.md", "def test_"), defined)
    defined[name](request.getfixturevalue(fixture))
