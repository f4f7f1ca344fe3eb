# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's packages and the archive, in a clean Debian 13 with no checkout."""

import re
import shlex
import time

import pytest

from debian_roots import WITHOUT_NAMESPACES, packages
from manual_support import from_manual

pytestmark = pytest.mark.slow

NO_TOOLS = "test ! -e /dev/kvm; if type -P cc gcc make sudo; then exit 1; fi\n"
DEMO_PASSED = re.compile(r"^data +200 buffers .* verified$", re.MULTILINE)


@pytest.fixture(scope="module")
def installed(clean_debian):
    """Without recommended packages, so that a missing dependency shows."""
    command = from_manual("install.md", "./host/").strip()
    return clean_debian.after(f"{command} --no-install-recommends", *packages("host"))


def test_demo_as_an_ordinary_user(installed):
    done = installed.run(f"{NO_TOOLS}cd /\n{from_manual('install.md', 'qhca demo')}ls ~/.cache")
    assert DEMO_PASSED.search(done.stdout)
    assert done.stdout.endswith("\nqhca\n")


def test_more_packages_for_the_guests(installed):
    recommended = installed.after(
        "apt-get install --no-install-recommends $(dpkg-query -Wf '${Recommends}' qhca | tr -d ,)"
    )
    done = recommended.run("""
        export XDG_CACHE_HOME="$HOME/my cache"
        qhca run -n 1 --timeout 200 --packages hello -- hello
        test -d "my cache/qhca" -a ! -e .cache""")
    assert done.stdout == "[0] Hello, world!\n"


def test_qemu_has_its_own_name_and_finds_its_firmware(installed):
    done = installed.run("""
        test ! -e /usr/bin/qemu-system-x86_64
        echo 'info pci
        quit' | qemu-system-x86_64-qhca -M q35 -S -display none -monitor stdio -device qhca,id=nic
    """)
    assert 'id "nic"' in done.stdout


def test_server_runs(installed):
    assert "max-qps" in installed.run("qhca-server --device-opt help").stdout


def test_removal_leaves_nothing(installed):
    script = "qhca --version; apt-get purge 'qhca*' >&2; find /usr -name '*qhca*'"
    assert re.fullmatch(r"qhca [\d.]+\n", installed.run(script, user=0).stdout)


def test_archive_from_unpacking_to_rping(clean_debian, capsys):
    [archive] = packages("archive")
    with_python = clean_debian.after("apt-get install --no-install-recommends python3")
    # This root has none of QEMU's libraries but the C library and zlib.
    setting = f"{NO_TOOLS}mkdir a:b; cd a:b; ln -s /srv/packages/{archive.name} .\n"
    started = time.monotonic()
    example = [*WITHOUT_NAMESPACES, "bash", "-ec", from_manual("ci.md", "tar -xzf")]
    done = with_python.run(setting + shlex.join(example))
    with capsys.disabled():
        print(f"\nfrom unpacking to a passing rping: {time.monotonic() - started:.1f} s")
    assert "[1] ping data: rdma-ping-2" in done.stdout
