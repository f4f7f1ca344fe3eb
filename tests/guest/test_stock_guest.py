# SPDX-License-Identifier: GPL-2.0-or-later
"""An unmodified image under an unmodified QEMU, by the commands of docs/vfio-user.md."""

import subprocess

import pytest

from cloud_images import DEBIAN_12
from manual_support import from_manual
from qhca_launcher.builder import host, root, vfio_user
from test_vfio_user import stock_programs

# The guests' ports are free there, nothing can be reached from there, and no process outlives it.
NAMESPACES = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child"]
SECONDS = 900

LOOK_INSIDE = """
for n in 1 2; do
    guest $n 'cat /run/cloud-init/cloud.cfg; sudo cat /var/log/cloud-init.log' >cloud-init$n.log
    guest $n 'cat /proc/sys/kernel/tainted /sys/class/infiniband/*/device/uevent' >driver$n.log
done
"""


@pytest.mark.slow
def test_rping_between_cloud_images(tmp_path):
    host.install([*host.BUILD_PACKAGES, "genisoimage", "openssh-client"])
    root.build()  # which has the libraries for Debian's QEMU
    vfio_user.build()
    image = DEBIAN_12.build()
    before = image.stat().st_mtime_ns
    (tmp_path / "cloud.qcow2").symlink_to(image)
    script = [
        "ip link set lo up",
        stock_programs(),
        from_manual("vfio-user.md", "genisoimage -quiet"),
        from_manual("vfio-user.md", "snapshot=on"),
        from_manual("vfio-user.md", "rping -c"),
        LOOK_INSIDE,
        from_manual("vfio-user.md", "kill $("),
    ]
    try:
        output = subprocess.check_output(
            [*NAMESPACES, "bash", "-ec", "\n".join(script)],
            stdin=subprocess.DEVNULL,
            cwd=tmp_path,
            text=True,
            timeout=SECONDS,
        )
    finally:
        for console in sorted(tmp_path.glob("console*.log")):
            print(f"{console.name}:\n{console.read_text(errors='replace')[-8000:]}")
    assert output.count("ping data: rdma-ping-") == 3
    for n in (1, 2):
        assert (tmp_path / f"driver{n}.log").read_text().startswith("0\nDRIVER=mlx5_core\n")
        log = (tmp_path / f"cloud-init{n}.log").read_text()
        assert log.startswith("datasource_list: [ NoCloud, None ]\n")
        assert "url_helper" not in log
    assert image.stat().st_mtime_ns == before
    assert not [file.name for file in tmp_path.iterdir() if file.is_socket()]
