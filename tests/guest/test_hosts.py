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

export XDG_RUNTIME_DIR=/run
up="./qhca up --no-build --timeout 200 -n 1 --network tap:tap0"
ip netns exec a $up --session a --first-address 10.77.0.1 &
ip netns exec b $up --session b --first-address 10.77.0.2
wait $!

./qhca exec --session a 0 -- sh -c 'rping -s -V -C 20 -S 60000 >/dev/null & qhca-wait-listen $!'
./qhca exec --session b 0 -- rping -c -V -C 20 -S 60000 -v -a 10.77.0.1 | grep -c rdma-ping-
ip netns exec a cat /sys/class/net/vxlan0/statistics/rx_bytes
./qhca down --session a
./qhca down --session b
"""


def test_rping_over_vxlan():
    recipe = from_manual("networking.md", "vxlan")
    # Everything in the process namespace ends with this command.
    namespaces = ["--map-root-user", "--mount", "--net", "--pid", "--kill-child", "--mount-proc"]
    done = subprocess.run(
        ["unshare", *namespaces, "env", f"RECIPE={recipe}", "USER=0", "sh", "-ec", TWO_HOSTS],
        cwd=REPO,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    rounds, tunnelled_bytes = map(int, done.stdout.split())
    assert rounds == 20
    assert tunnelled_bytes > 20 * 60000
