# SPDX-License-Identifier: GPL-2.0-or-later
"""The provider under other releases of rdma-core than the guests' own."""

import re
import shutil
import subprocess
from collections import Counter

import pytest

from harness import Pool
from manual_support import from_manual
from programs_support import cases_of
from qhca_launcher import paths
from qhca_launcher.builder import debian, disks, driver, payload, sandbox
from qhca_launcher.builder.kernel import BACKPORTS
from qhca_launcher.builder.steps import Step, fresh_folder, stamp_of, step
from qhca_launcher.options.guest_options import GuestOptions
from qhca_launcher.packaging import debs
from test_rdma_core import expected_results, run_rdma_core_tests

pytestmark = pytest.mark.slow

# The guests' compiler sees only the checkout.
WORK = paths.BUILD / "other-rdma-core"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
USE_THE_CARD = "qhca-failures posting"


def build_provider(source, root, *settings):
    """Installs it below that root, by the manual's command."""
    command = from_manual("install.md", "RDMA_CORE=")
    command = command.replace("/usr/src/rdma-core", str(sandbox.inside(source))).strip()
    settings = [f"-j{sandbox.JOBS}", "OUT=/tmp", f"DESTDIR={sandbox.inside(root)}", *settings]
    subprocess.run(
        sandbox.in_guest_root("sh", "-c", f'{command} "$@"', "sh", *settings), check=True
    )


def test_declines_debian_12s_library(boot):
    folder = WORK / "bookworm"
    step(
        "libibverbs-bookworm",
        "fetching Debian 12's libibverbs",
        lambda running: debian.unpack(running, ["libibverbs1"], folder, "bookworm"),
        outputs=[folder],
    )
    guest = boot(count=1)[0]
    library = (folder / LIBRARIES / "libibverbs.so.1").read_bytes()
    assert b"IBVERBS_PRIVATE_34" in library
    # Under this name, nothing tells of its release.
    guest.run("mkdir -p /tmp/old; cat >/tmp/old/libibverbs.so.1", stdin=library)
    result = guest.run(f"LD_LIBRARY_PATH=/tmp/old {USE_THE_CARD}", check=False)
    assert result.status == 1
    assert result.stderr.count(from_manual("install.md", "offers no device")) == 1


def test_package_admits_the_libraries_with_its_layouts():
    [package] = [file for file in debs.for_guest() if file.name.startswith("qhca-provider")]
    depends = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)

    def admits(name, version):
        bounds = re.findall(rf"{name} \((\S+) (\S+)\)", depends)
        compare = ["dpkg", "--compare-versions", version]
        return not any(subprocess.call([*compare, *bound]) for bound in bounds)

    releases = ("44.0-2", "45.0-1", "50.0-2build2", "56.1-1", "57.0-1~bpo13+1", "65.0-1")
    assert tuple(each for each in releases if admits("libibverbs1", each)) == releases[1:4]
    assert admits("libc6", "2.34-1")
    assert not admits("libc6", "2.33-1")


# The header, a member of the structure, and the fault that its size gives.
STRUCTURES = {
    "qp": ("verbs.h", "struct ibv_qp qp_base;\n\tuint64_t comp_mask;", "layout of QPs"),
    "context": ("verbs.h", "void (*ABI_placeholder1) (void);", "layout of contexts"),
    "ops": ("driver.h", "void (*cq_event)(struct ibv_cq *cq);", "table of verbs"),
    "device": ("driver.h", "const struct verbs_device_ops *ops;\n", "layout of devices"),
}


@pytest.mark.parametrize("side", ["provider", "library"])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_declines_whichever_side_has_the_longer_structure(boot, structure, side):
    header, member, fault = STRUCTURES[structure]
    source = fresh_folder(WORK / "changed")
    for part in ("buildlib", "ccan", "kernel-headers", "libibverbs", "util"):
        shutil.copytree(paths.RDMA_CORE / part, source / part)
    shutil.copy(paths.RDMA_CORE / "CMakeLists.txt", source)
    file = source / "libibverbs" / header
    before, after = file.read_text().split(member)
    changed = f"{member} void *added;" if side == "provider" else member.rpartition("\t")[0]
    file.write_text(before + changed + after)
    build_provider(source, source / "root", "CFLAGS=-O0")

    [provider] = (source / "root" / payload.PROVIDER_FOLDER).iterdir()
    guest = boot(count=1)[0]
    guest.run(f"cat >/tmp/{provider.name}", stdin=provider.read_bytes())
    command = f"mount --bind /tmp/{provider.name} /{payload.PROVIDER_FOLDER}/{provider.name}"
    result = guest.run(["unshare", "-m", "sh", "-c", f"{command} && {USE_THE_CARD}"], check=False)
    assert result.status == 1
    assert f"{fault}. Build it against" in result.stderr


FORKY = WORK / "forky"


def fetch_forky(running):
    """Its source, and what pyverbs needs beyond the guests' packages, unpacked."""
    fresh_folder(FORKY)
    driver.fetch_rdma_core(running, FORKY / "source", "forky")
    packages = ["python3-pyverbs", "libibverbs1", "ibverbs-providers", "librdmacm1"]
    debian.download_for_guest(running, packages, FORKY / "archives", "forky")
    for archive in FORKY.glob("archives/*.deb"):
        running.run(["dpkg-deb", "--extract", archive, FORKY / "root"])
    shutil.rmtree(FORKY / "archives")
    shutil.copytree(FORKY / "source/tests", FORKY / "root" / payload.RDMA_CORE_FOLDER / "tests")


@pytest.fixture(scope="module")
def forky():
    """Guests with forky's rdma-core on top of their own, and the provider built for it."""
    step(
        "rdma-core-forky",
        "fetching forky's rdma-core",
        fetch_forky,
        inputs=[stamp_of("guest-root")],
        outputs=[FORKY],
    )
    root, image = FORKY / "root", FORKY / "root.img"
    library = sandbox.inside(root / LIBRARIES / "libibverbs.so.1")
    folder = f"PROVIDER_DIR=/{payload.PROVIDER_FOLDER}"
    build_provider(FORKY / "source", root, f"LIBIBVERBS={library}", folder)
    disks.pack(Step("forky-disk", "packing forky's rdma-core"), root, image)
    # Its rdma_resolve_addrinfo() needs a command that Linux 6.12 lacks.
    guests = Pool(False, image).take(GuestOptions(huge_pages=16, kernel=BACKPORTS), fresh=True)
    yield guests
    troubles = guests.end_test()
    guests.shut_down()
    assert not troubles


def test_rdma_cores_tests_on_forky(forky):
    library = forky[0].run(["readlink", f"/{LIBRARIES}/libibverbs.so.1"]).stdout
    assert int(library.split(".")[-2]) >= 65
    results = run_rdma_core_tests(forky)
    print(Counter(results.values()))
    assert [name for name, result in results.items() if result == "fail"] == []
    passes = [name for name, result in expected_results().items() if result == "pass"]
    passes = [name.replace("write_zero_length", "write_zero_size") for name in passes]  # renamed
    assert [name for name in passes if results.get(name) != "pass"] == []


def test_own_programs_on_forky(forky):
    for command in cases_of("failures", "inherited-queues", "posting"):
        forky[0].run(command.split())
    forky.run_all("qhca-verify --api wr --op send --srq --events")
