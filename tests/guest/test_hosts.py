# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests on two hosts, joined as docs/networking.md says. Network namespaces are the hosts."""

import subprocess

from manual_support import from_manual
from qhca_launcher.paths import REPO

TWO_HOSTS = """
mount -t tmpfs tmpfs /run
ip netns add a
ip netns add b
ip link add eth0 netns a mtu 9000 type veth peer eth0 netns b mtu 9000
ip -n a address add 192.0.2.1/24 dev eth0
ip -n b address add 192.0.2.2/24 dev eth0
ip -n a link set eth0 up
ip -n b link set eth0 up
HERE=192.0.2.1 THERE=192.0.2.2 ip netns exec a sh -ec "$RECIPE"
HERE=192.0.2.2 THERE=192.0.2.1 ip netns exec b sh -ec "$RECIPE"

on() { XDG_RUNTIME_DIR=/run QHCA_SESSION=$1 ip netns exec $1 sh -ec "$2"; }
on a "$UP_A --no-build --timeout 200" &
on b "$UP_B --no-build --timeout 200"
wait $!

on a "$SERVE" >/dev/null &
on a './qhca exec 0 -- sh -c "until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done"'
on b "$CONNECT" | grep -c rdma-ping-
wait $!

# Frames of the full size must pass too.
on a "./qhca exec 0 -- sh -c 'rping -s -V -C 20 -S 60000 >/dev/null & qhca-wait-listen \\$!'"
on b "./qhca exec 0 -- rping -c -V -C 20 -S 60000 -v -a 10.77.0.1" | grep -c rdma-ping-
ip netns exec a cat /sys/class/net/vxlan0/statistics/rx_bytes
on a "./qhca down"
on b "./qhca down"
"""


def test_rping_over_vxlan():
    recipe = from_manual("networking.md", "vxlan")
    lines = from_manual("networking.md", "tap:tap0").splitlines()
    commands = [line.partition("#")[0] for line in lines if line]
    names = ("UP_A", "UP_B", "SERVE", "CONNECT")
    settings = [f"{name}={command}" for name, command in zip(names, commands, strict=True)]
    settings += [f"RECIPE={recipe}", "USER=0"]
    # Everything in the process namespace ends with this command.
    namespaces = ["--map-root-user", "--mount", "--net", "--pid", "--kill-child", "--mount-proc"]
    done = subprocess.run(
        ["unshare", *namespaces, "env", *settings, "sh", "-ec", TWO_HOSTS],
        cwd=REPO,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    *rounds, tunnelled_bytes = map(int, done.stdout.split())
    assert rounds == [10, 20]
    assert tunnelled_bytes > 20 * 60000
