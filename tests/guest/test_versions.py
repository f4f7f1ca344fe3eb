# SPDX-License-Identifier: GPL-2.0-or-later
"""Other kernels than Debian's stable one, and parts of different qhca releases."""

import re
import shlex
import shutil
import subprocess

import pytest

from driver_support import KernelLog, rping, wait_until_ready
from programs_support import cases_of
from qhca_launcher import paths
from qhca_launcher.builder import kernel, sandbox
from qhca_launcher.builder.kernel import BACKPORTS, Kernel

pytestmark = pytest.mark.slow

# Builds a make target as the next, incompatible release would, and prints the file.
NEXT_RELEASE = """
mkdir -p /tmp/next/build
cp -r --parents include guest-driver scripts/guest /tmp/next
ln -s "$PWD/build/rdma-core" /tmp/next/build
cd /tmp/next
sed -Ei 's/(define QHCA_(HW_VERSION_MAJOR|UVERBS_ABI_VERSION)) .*/\\1 99/' include/qhca/*.h
file=$1
shift
"$@" >&2
strip --strip-debug $file
cat $file
"""


def of_next_release(target, file):
    script = ["sh", "-ec", NEXT_RELEASE, "sh", f"build/guest/out/{target}/{file}"]
    return subprocess.check_output(sandbox.in_guest_root(*script, *sandbox.make(target)))


def test_driver_of_another_release_names_both_versions(boot):
    module = of_next_release("module", "guest-driver/kernel/qhca.ko")
    guest = boot(count=1, fresh=True, kernel=None)[0]
    log = KernelLog(guest)
    guest.run("cat >/tmp/qhca.ko; rmmod qhca; insmod /tmp/qhca.ko", stdin=module)
    assert re.search(r"the card has interface \d+\.\d+, but this driver needs 99\.x", log.text())
    assert guest.run("ls /sys/class/infiniband").stdout == ""

    guest.run("rmmod qhca; modprobe qhca")
    assert guest.run("ls /sys/class/infiniband").stdout == "qhca_0\n"


def test_provider_of_another_release_names_both_versions(boot):
    provider = of_next_release("provider", "*.so")
    guest = boot(count=1, fresh=True)[0]
    guest.run("cat >/usr/lib/*/libibverbs/libqhca-*.so", stdin=provider)
    result = guest.run(["ibv_devinfo"], check=False)
    assert result.status
    assert re.search(r"qhca does not support the kernel ABI of \d+ \(supports 99", result.stderr)


@pytest.fixture
def on_backports(boot):
    return boot(kernel=BACKPORTS)


def test_backports_kernel_is_newer_and_moves_data(on_backports):
    assert int(on_backports[0].run(["uname", "-r"]).stdout.split(".")[0]) >= 7
    rping(on_backports, on_backports[0].address)


def test_backports_kernel_reports_each_port_event_once(on_backports):
    guest = on_backports[0]
    watcher = guest.start("stdbuf -oL ibv_asyncwatch")
    watcher.wait_for("async event FD")
    for up, event in ((False, "PORT_ERR"), (True, "PORT_ACTIVE")):
        guest.qmp("set_link", name="nic", up=up)
        watcher.wait_for(event)
    wait_until_ready(guest)
    watcher.kill()
    assert re.findall(r"PORT_\w+", watcher.wait(check=False).stdout) == ["PORT_ERR", "PORT_ACTIVE"]


# On-demand paging has code of its own for the newer kernel, and an IOMMU changes its mappings.
@pytest.mark.parametrize("iommu", [False, True])
def test_backports_kernel_keeps_memory_safe(boot, iommu):
    guest = boot(count=1, kernel=BACKPORTS, iommu=iommu)[0]
    for command in cases_of("keys"):
        guest.run(command.split())


def run_on_the_host(program):
    """Has one of Debian 13's programs use the guests' libraries, which the host may lack."""
    libraries = paths.GUEST_ROOT / "usr/lib/x86_64-linux-gnu"
    real = program.rename(f"{program}.elf")
    loader = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries, "--argv0", program]
    program.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, [*loader, real]))} "$@"\n')
    program.chmod(0o755)


@pytest.fixture
def build_tree(tmp_path):
    """What `make O=TREE bzImage modules` leaves, laid out from Debian's packages."""
    stock = Kernel()
    [tools] = stock.packages.glob("usr/lib/linux-kbuild-*")
    shutil.copytree(stock.packages / "usr/src", tmp_path / "src", symlinks=True)
    for file in shutil.copytree(tools, tmp_path / "lib" / tools.name, symlinks=True).rglob("*"):
        if file.is_file() and file.suffix != ".elf" and file.read_bytes().startswith(b"\x7fELF"):
            run_on_the_host(file)

    tree = tmp_path / f"src/linux-headers-{stock.release}"
    [source] = tmp_path.glob("src/*-common")
    (tree / "Makefile").write_text(f"include {source}/Makefile\n")
    # These two tie the tree to Debian 13's compiler.
    (tree / ".kernelvariables").unlink()
    settings = tree / "include/config/auto.conf"
    settings.write_text(settings.read_text().replace("CC_HAS_MIN_FUNCTION_ALIGNMENT=y", "UNUSED=y"))

    (tree / "arch/x86/boot").mkdir()
    shutil.copy(stock.packages / f"boot/vmlinuz-{stock.release}", tree / "arch/x86/boot/bzImage")
    for name in kernel.MODULE_LISTS:
        shutil.copy(stock.modules / name, tree)
    modules = stock.modules / "kernel"
    shutil.copytree(modules, tree, dirs_exist_ok=True)
    objects = (file.relative_to(modules).with_suffix(".o") for file in modules.rglob("*.ko"))
    (tree / "modules.order").write_text("".join(f"{name}\n" for name in objects))
    yield tree
    shutil.rmtree(Kernel(tree).folder, ignore_errors=True)
    shutil.rmtree(tmp_path)


def test_own_kernel(boot, build_tree):
    guests = boot(kernel=build_tree, fresh=True)
    rping(guests, guests[0].address)
    assert str(Kernel(build_tree).image) in guests[0].machine.process.args
