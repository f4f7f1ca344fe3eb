# SPDX-License-Identifier: GPL-2.0-or-later
"""The disk for cloud-init's NoCloud source, which also brings our tools into an image."""

import json
import shutil
import uuid
from pathlib import Path

from ..network.wires import escape

LABEL = "CIDATA"
MOUNT = "/run/qhca/seed"
START = f"mkdir -p {MOUNT} && mount -t vfat -o ro LABEL={LABEL} {MOUNT}"
START += f" && sh {MOUNT}/tools/image-start; umount {MOUNT}"

USER_DATA = {
    "bootcmd": [START],  # at every boot
    # These would give the guest's name a loopback address, or wait for the internet.
    "manage_etc_hosts": False,
    "package_update": False,
    "package_upgrade": False,
    # These take long under emulation. An older cloud-init takes only text for the first.
    "locale": "false",
    "ssh_genkeytypes": ["ed25519"],
}
NETWORK_CONFIG = {"config": "disabled"}


def write(folder: Path, tools: Path) -> None:
    """All guests share the one folder. JSON is also YAML."""
    shutil.copytree(tools, folder / "tools")
    # In local mode, cloud-init does its first work before the image's network starts.
    meta_data = {"instance-id": f"qhca-{uuid.uuid4()}", "dsmode": "local"}
    (folder / "meta-data").write_text(f"{json.dumps(meta_data)}\n")
    (folder / "user-data").write_text(f"#cloud-config\n{json.dumps(USER_DATA)}\n")
    (folder / "network-config").write_text(f"{json.dumps(NETWORK_CONFIG)}\n")


def arguments(folder: Path, hostname: str) -> list[str]:
    disk = f"vvfat,node-name=seed,read-only=on,label={LABEL},dir={escape(folder)}"
    return [
        *("-blockdev", disk, "-device", "virtio-blk-pci,drive=seed,num-queues=1"),
        # With this, cloud-init settles on NoCloud even if it cannot read the disk. It would
        # otherwise go on to the sources that ask a metadata server.
        *("-smbios", f"type=1,serial=ds=nocloud;h={hostname}"),
    ]
