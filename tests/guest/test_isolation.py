# SPDX-License-Identifier: GPL-2.0-or-later
"""One process cannot harm another, and leaves nothing behind."""

import json
import re
import time

import pytest

from driver_support import KernelLog, pinned_pages, wait_until_ready
from mlx5_support import left_to_the_card, table
from programs_support import cases_of, counter, eventually
from software_support import counters, on_both_faces, on_mlx5_too_if_slow
from vm_support import FUNCTION_LEVEL_RESET, await_growth, gid_index, recovery, users_objects

DOORBELL_REFUSALS = ("doorbell_wrong_uar", "doorbell_no_such_queue", "doorbell_bad_access")
UMR_REFUSALS = ("wqe_not_privileged", "key_wrong_pd", "key_wrong_kind", "feature_disabled")
# test_mlx5_verbs.py runs the other cases of keys and regions that hold.
PROTECTIONS_OF_MLX5 = [
    "qhca-contexts device_memory_shares_no_page",
    "qhca-contexts device_memory_is_reused_only_after_its_last_mapping",
    "qhca-regions prefetch_needs_the_key_and_its_pd",
    "qhca-requests kernel_posts_nothing_for_a_process",
]


def cases(native, mlx5, marks=()):
    """Gives a test the arguments `face` and `command`."""
    return pytest.mark.parametrize(
        ("face", "command"),
        [pytest.param("qhca", command, id=command) for command in native]
        + [pytest.param("mlx5", command, id=f"mlx5 {command}", marks=marks) for command in mlx5],
    )


def start_busy_process(guest):
    """Also shows that the tables and the count of pinned pages see such a process."""
    objects, pinned = users_objects(guest), pinned_pages(guest)
    process = guest.start(["qhca-sudden-death", "--stay"])
    process.wait_for("busy")
    assert all(count > objects[name] for name, count in users_objects(guest).items())
    assert pinned_pages(guest) > pinned
    return process


@pytest.fixture
def face():
    """For the tests that are not run on both."""
    return "qhca"


@pytest.fixture
def properties():
    return []


@pytest.fixture
def guests(boot, face, properties):
    return boot(nic=face, device_opt=properties)


@pytest.fixture
def guest(guests):
    """Guest 0. A reset of its card would harm all its users, and hide any leak."""
    log = KernelLog(guests[0])
    yield guests[0]
    stopped = re.search("the card is stopped|Fatal error", log.text())
    assert not stopped, "the driver has reset the card"


@cases(cases_of("contexts", "keys", "regions", "requests", "rings"), PROTECTIONS_OF_MLX5)
def test_protection(guest, command):
    guest.run(command.split())


@cases(cases_of("greed"), ["qhca-greed qps", "qhca-greed xrc_targets"], marks=pytest.mark.slow)
def test_context_takes_only_its_share(boot, face, command):
    limits = ["context-memory-mib=1", "max-uars=8", "max-mcast-groups=4", "max-mcast-qps=2"]
    boot(count=1, nic=face, device_opt=limits)[0].run(command.split())


@pytest.mark.parametrize(
    ("face", "properties"),
    [
        pytest.param("qhca", [], id="qhca"),
        pytest.param("mlx5", [], id="mlx5"),
        pytest.param("mlx5", ["windows=off"], id="mlx5-no-windows", marks=pytest.mark.slow),
    ],
)
def test_neighbour_cannot_touch_another_user(guests, guest, face):
    key = next(row["key"] for row in table(guest, "mr") if row["kind"] == "physical")
    queues = [row[f"{kind}n"] for kind in ("qp", "cq") for row in table(guest, kind)]
    queues += [row["number"] for row in table(guest, "face") if row["kind"] == "SQ"]
    before = counters(guest)
    command = ["qhca-neighbours", *map(str, [2, key, *queues])]
    figures = json.loads(guests.run_all(command)[0].stdout)
    grown = {name: value - before.get(name, 0) for name, value in counters(guest).items()}
    print(figures, {name: value for name, value in grown.items() if value})

    # A few random numbers are the neighbour's own.
    assert sum(grown[name] for name in DOORBELL_REFUSALS) > 0.99 * figures["doorbells"] > 0
    assert all(grown[name] > len(queues) for name in DOORBELL_REFUSALS)
    assert grown["req_cqe_error"] >= figures["refused"] > 0
    for name in ("key_wrong_pd", "wrong_peer", "wqe_malformed", "bad_producer_index"):
        assert grown[name], name
    if face == "mlx5":
        assert sum(grown.get(name, 0) for name in UMR_REFUSALS) >= figures["refused_umrs"] > 0


@on_mlx5_too_if_slow
def test_uar_is_reused_only_after_its_last_mapping(boot, face):
    kernels = {"qhca": 1, "mlx5": 2}[face]
    boot(count=1, nic=face, device_opt=[f"max-uars={kernels + 1}"])[0].run(["qhca-last-uar"])


def test_reset_takes_the_doorbell_page_away(guests):
    guests[0].run(["qhca-survive", "lose_doorbell_page"])
    wait_until_ready(guests[0])


@on_mlx5_too_if_slow
def test_old_doorbell_page_leads_nowhere_after_a_recovery(guests):
    guest = guests[0]
    ringing = guest.start("exec qhca-survive keep_ringing")
    await_growth(guest, "doorbell_bad_access")
    with recovery(guest):
        guest.run(FUNCTION_LEVEL_RESET)
    before = counters(guest)["doorbell_bad_access"]
    time.sleep(0.3)
    assert counters(guest)["doorbell_bad_access"] == before
    assert ringing.running
    ringing.kill()


@on_both_faces
def test_attachments_are_limited_and_all_undone(guest):
    guest.run("qhca-survive objects")  # the mlx5 driver makes some of its own at first use
    objects = users_objects(guest)
    guest.run("qhca-survive join_under_many_lids")
    eventually(lambda: users_objects(guest), objects)


@on_mlx5_too_if_slow
def test_removed_address_carries_nothing(guests):
    for guest in guests:
        address = f"10.80.0.{guest.rank + 1}"
        guest.run(f"ip address add {address}/24 dev $QHCA_NETDEV")
        eventually(lambda g=guest, a=address: gid_index(g, a) is not None)
    target = guests[1]
    before = counter(target, "rx_write_requests")
    writer, _ = (
        guest.start(
            "exec qhca-verify --no-check --seconds 600 --retries 7 --gid-index $INDEX",
            env={"INDEX": gid_index(guest, f"10.80.0.{guest.rank + 1}")},
        )
        for guest in guests
    )
    eventually(lambda: counter(target, "rx_write_requests") > before, True)
    target.run("ip address delete 10.80.0.2/24 dev $QHCA_NETDEV")
    assert "transport retry counter exceeded" in writer.wait(timeout=30, check=False).stderr
    guests[0].run("ip address delete 10.80.0.1/24 dev $QHCA_NETDEV")


@on_both_faces
def test_rmpp_in_order(guests):
    assert "1048576 bytes verified" in guests.run_all("qhca-rmpp 1M")[1].stdout


@on_mlx5_too_if_slow
def test_rmpp_reordered(boot, face):
    guests = boot(nic=face, device_opt="reorder=20")
    before = counters(guests[0]).get("injected_fault", 0)
    assert "1048576 bytes verified" in guests.run_all("qhca-rmpp 1M")[1].stdout
    assert counters(guests[0])["injected_fault"] - before > 100


@on_mlx5_too_if_slow
def test_killed_processes_leave_nothing(guest):
    guest.run("qhca-survive objects")
    objects, pinned = users_objects(guest), pinned_pages(guest)
    start_busy_process(guest).kill()
    guest.run(["qhca-sudden-death", "200"], timeout=300)
    eventually(lambda: users_objects(guest), objects, otherwise="objects are left")
    eventually(lambda: pinned_pages(guest), pinned, otherwise="pages are left pinned")


@on_mlx5_too_if_slow
def test_unloading_with_contexts_open_leaves_nothing(guests, face):
    guests.discard()
    guest = guests[0]
    pinned = pinned_pages(guest)
    processes = [start_busy_process(guest) for _ in range(2)]
    guest.run(["rmmod", *{"qhca": ["qhca"], "mlx5": ["mlx5_ib", "mlx5_core"]}[face]])
    assert not any(users_objects(guest).values())
    assert left_to_the_card(guest) == []
    eventually(lambda: pinned_pages(guest), pinned)
    for process in processes:
        assert "the device has gone" in process.wait().stdout
