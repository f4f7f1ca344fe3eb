# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver and the provider answer each lie of the card with an error or a reset."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pytest

from driver_support import KernelLog, rping
from harness import Guest, Guests
from lies_support import lying, serve_nvme
from mlx5_support import table
from programs_support import counter, eventually, verify
from software_support import EXAMPLES, counters, on_mlx5_too_if_slow
from vm_support import FUNCTION_LEVEL_RESET, await_address

# The fields of the native face's entries and replies.
WR_ID = "offset=0,mask=0x80"
QPN = "offset=18,mask=0x40"
HANDLE = "offset=23,mask=0x40"
INDEX = "offset=25,mask=0x40"
LENGTH = "offset=30,value=1"
PKEY_INDEX = "offset=50,value=1"
OPCODE = "offset=52,mask=0x02"
STATUS = "offset=53,value=5"
NO_GRH = "offset=54,mask=0x04"
STAMP = "offset=61,mask=0x40"
NUMBER = "offset=8,bytes=4"

# Nobody listens, so QP 1 completes a send, and then receives the refusal.
KNOCK = "timeout 10 rping -c -a $PEER -C 1"
OBJECTS = "qhca-survive objects"
NOT_OUTSTANDING = "is for no outstanding request"
IMPOSSIBLE_VALUE = "has an impossible value"


def cases(quick: int, **rows: tuple[str, ...]) -> list[object]:
    """Parameters by name. All but the first few are slow."""
    return [
        pytest.param(*row, id=name, marks=[pytest.mark.slow] * (position >= quick))
        for position, (name, row) in enumerate(rows.items())
    ]


@contextmanager
def reset_for(guest: Guest, spec: str, name: str, words: str, seconds: int = 8) -> Iterator[None]:
    """The block makes the card lie. The driver must say so, count it, and recover."""
    before, log = counter(guest, name), KernelLog(guest)
    with lying(guest, spec):
        yield
        log.wait_for(words, seconds)
    log.wait_for("the card runs again")
    await_address(guest)
    assert counter(guest, name) == before + 1


def provoke(guests: Guests, spec: str, command: str, name: str, words: str) -> None:
    with reset_for(guests[0], spec, name, words):
        running = guests[0].start(command, env={"PEER": guests[1].address})
    running.wait(check=False)
    rping(guests, guests[0].address)


@pytest.mark.parametrize(
    ("case", "spec", "words"),
    cases(
        4,
        handle=("reads", f"corrupt-cqe,{HANDLE}", "names no queue"),
        repeat=("receives", "repeat-cqe", NOT_OUTSTANDING),
        order=("reads", "reorder-cqe,ms=1000", "is out of order"),
        shared_repeat=("shared_receives", "repeat-cqe", NOT_OUTSTANDING),
        qpn=("reads", f"corrupt-cqe,{QPN}", "names no queue"),
        stale=("reads_after_their_qp", "repeat-cqe,ms=500", "names no queue"),
        index=("reads", f"corrupt-cqe,{INDEX}", NOT_OUTSTANDING),
        stamp=("reads", f"corrupt-cqe,{STAMP}", "has a wrong stamp"),
        status=("reads", f"corrupt-cqe,{STATUS}", "has an impossible status"),
        send_id=("reads", f"corrupt-cqe,{WR_ID}", "has the wrong wr_id"),
        send_opcode=("reads", f"corrupt-cqe,{OPCODE}", "has the wrong opcode"),
        read_length=("reads", f"corrupt-cqe,{LENGTH}", "is longer than its buffers"),
        receive_id=("receives", f"corrupt-cqe,{WR_ID}", "has the wrong wr_id"),
        receive_opcode=("receives", f"corrupt-cqe,{OPCODE}", "has the wrong opcode"),
        receive_length=("receives", f"corrupt-cqe,{LENGTH}", "is longer than its buffers"),
        receive_order=("receives", "reorder-cqe,ms=1000", "is out of order"),
        shared_id=("shared_receives", f"corrupt-cqe,{WR_ID}", "has the wrong wr_id"),
        shared_length=("shared_receives", f"corrupt-cqe,{LENGTH}", "is longer than its buffers"),
    ),
)
def test_provider_refuses(guests: Guests, case: str, spec: str, words: str) -> None:
    guest = guests[0]
    before = counter(guest, "bad_user_completions")
    with lying(guest, f"{spec},nth=2"):
        result = guest.run(f"qhca-lied-to {case}")
    assert result.stdout == "refused\n"
    assert words in result.stderr
    eventually(lambda: counter(guest, "bad_user_completions"), before + 1, seconds=5)


def test_shared_receives_may_be_polled_late(guests: Guests) -> None:
    assert guests[0].run("qhca-lied-to shared_receives_polled_late").stdout == "true\n"


@on_mlx5_too_if_slow
def test_slowness_alone_breaks_nothing(boot: Callable[..., Guests], face: str) -> None:
    guests = boot(nic=face)
    log = KernelLog(guests[0])
    for spec in ("delay-cqe,ms=3,every=3", "delay-event,ms=3", "repeat-event,event=completion"):
        with lying(guests[0], spec):
            rping(guests, guests[0].address)
    assert "the card is stopped" not in log.text()


@pytest.mark.parametrize(
    ("spec", "words"),
    cases(
        1,
        repeat=("repeat-cqe,nth=1", NOT_OUTSTANDING),
        wr_id=(f"corrupt-cqe,{WR_ID},nth=1", "has the wrong wr_id"),
        qpn=(f"corrupt-cqe,{QPN},nth=1", "is in the wrong CQ"),
        index=(f"corrupt-cqe,{INDEX},nth=2", NOT_OUTSTANDING),
        stamp=(f"corrupt-cqe,{STAMP},nth=1", "has a completion with a wrong stamp"),
        status=(f"corrupt-cqe,{STATUS},nth=1", "has an impossible status"),
        send_opcode=(f"corrupt-cqe,{OPCODE},nth=1", "has the wrong opcode"),
        receive_opcode=(f"corrupt-cqe,{OPCODE},nth=2", "has the wrong opcode"),
        length=(f"corrupt-cqe,{LENGTH},nth=2", "is longer than its buffers"),
        pkey=(f"corrupt-cqe,{PKEY_INDEX},nth=2", "has an impossible P_Key index"),
        grh=(f"corrupt-cqe,{NO_GRH},nth=2", "has a GRH that does not fit"),
        order=("reorder-cqe,ms=20000,nth=1", "is out of order"),
    ),
)
def test_kernel_gets_no_false_completion(guests: Guests, spec: str, words: str) -> None:
    knocks = f"{KNOCK} & {KNOCK}" if spec.startswith("reorder") else KNOCK
    provoke(guests, f"{spec},qp=1", knocks, "bad_completions", words)


@pytest.mark.parametrize(
    ("spec", "command", "words"),
    cases(
        1,
        object=("corrupt-event,event=completion,offset=6,mask=1", KNOCK, "event of type 1"),
        queue=("corrupt-event,event=completion,offset=0,value=2", KNOCK, "event of type 2"),
        type=("corrupt-event,event=completion,offset=0,value=99", KNOCK, "event of type 99"),
        stamp=(f"corrupt-event,{STAMP}", KNOCK, "has an event with a wrong stamp"),
        stale=("repeat-event,ms=1500", "qhca-lied-to reads_with_an_event", "event of type 1"),
        fault_length=(
            "corrupt-event,event=requester-page-fault,offset=29,value=1",
            "qhca-lied-to reads_with_a_page_fault",
            "event of type 9",
        ),
        fault_lost=(
            "corrupt-event,event=requester-page-fault,offset=0,value=13",
            "qhca-lied-to reads_with_a_page_fault",
            "event of type 13",
        ),
    ),
)
def test_false_event_resets_the_card(guests: Guests, spec: str, command: str, words: str) -> None:
    provoke(guests, f"{spec},nth=1", command, "bad_events", words)


@pytest.mark.parametrize(
    ("spec", "command", "words"),
    cases(
        1,
        refusal=("command=resize-cq,offset=0,value=2", OBJECTS, "and a reason that disagree"),
        status=("command=alloc-pd,offset=1,value=1", OBJECTS, "has an impossible status"),
        uar=("command=alloc-uar,offset=10,value=1", OBJECTS, IMPOSSIBLE_VALUE),
        dm=("command=alloc-dm,offset=11,value=1", OBJECTS, IMPOSSIBLE_VALUE),
        key=(f"command=create-mr,{NUMBER},value=0", OBJECTS, IMPOSSIBLE_VALUE),
        qpn=(f"command=create-qp,{NUMBER},value=1", OBJECTS, IMPOSSIBLE_VALUE),
        state=("command=query-qp,offset=38,value=99", "rdma resource show qp", IMPOSSIBLE_VALUE),
        unknown=("command=create-srq,offset=8,mask=1", OBJECTS, "denies an object"),
        twice=(f"command=create-qp,{NUMBER},value=7,count=2", OBJECTS, "was given out twice"),
    ),
)
def test_false_reply_resets_the_card(guests: Guests, spec: str, command: str, words: str) -> None:
    provoke(guests, f"corrupt-reply,{spec},nth=1", command, "bad_replies", words)


@pytest.mark.slow
def test_no_process_gets_the_kernels_doorbell_page(guests: Guests) -> None:
    eventually(lambda: len(table(guests[0], "uar")), 1)
    kernels = table(guests[0], "uar")[0]["uar"]
    spec = f"corrupt-reply,command=alloc-uar,{NUMBER},value={kernels},nth=1"
    provoke(guests, spec, OBJECTS, "bad_replies", "was given out twice")


@pytest.mark.slow
def test_limits_are_checked_at_each_start(boot: Callable[..., Guests]) -> None:
    guests = guest, _ = boot(fresh=True)
    no_wrs = "corrupt-reply,command=query-caps,offset=60,bytes=4,value=0,nth=1"
    with reset_for(guest, no_wrs, "bad_replies", IMPOSSIBLE_VALUE):
        guest.run(FUNCTION_LEVEL_RESET)
    with lying(guest, "corrupt-reply,command=query-caps,offset=92,bytes=4,value=2000"):
        guest.run(FUNCTION_LEVEL_RESET)
        await_address(guest)
    assert guest.run("ls /sys/class/infiniband/*/ports/1/gids | wc -l").stdout == "1024\n"
    verify(guests, "--op write --count 20")


@pytest.mark.slow
def test_start_needs_no_counters(guests: Guests) -> None:
    """Linux's RDMA core leaks if a driver fails that first read."""
    guest = guests[0]
    with lying(guest, "fail-command,command=query-counters"):
        guest.run(FUNCTION_LEVEL_RESET)
        assert guest.run("ls /sys/class/infiniband").stdout, "the device is missing"
        guest.run("rdma statistic mode")  # it reads the counters' names
    await_address(guest)


def test_false_frame_length_costs_only_that_frame(guests: Guests) -> None:
    guest, peer = guests
    guest.run(f"ping -c 1 {peer.address}")
    before = counter(guest, "bad_descriptors")
    with lying(guest, "corrupt-descriptor,offset=11,value=0x11,nth=1"):
        guest.run(f"ping -c 2 -i 0.05 -w 5 {peer.address}")
    assert counter(guest, "bad_descriptors") == before + 1


@pytest.mark.slow
def test_unfinished_descriptor_resets_the_card(guests: Guests) -> None:
    spec = "corrupt-descriptor,offset=31,value=0,nth=1"
    provoke(guests, spec, "ping -c 1 -w 1 $PEER", "bad_descriptors", "filled but not done")


@pytest.mark.slow
def test_kernel_does_not_wait_for_a_lost_event(guests: Guests) -> None:
    guest, peer = guests
    before = counter(guest, "missed_events")
    with lying(guest, "delay-event,event=completion,ms=60000,nth=1"):
        refusal = guest.run(KNOCK, env={"PEER": peer.address}, check=False)
    assert "REJECTED" in refusal.output
    assert counter(guest, "missed_events") == before + 1


@pytest.mark.slow
def test_kernel_does_not_wait_for_a_lost_solicited_event(boot: Callable[..., Guests]) -> None:
    """RDS arms for solicited entries, and of a long message only the last one is."""
    guests = receiver, sender = boot(fresh=True)
    guests.run_all("modprobe rds_rdma")

    def on_socket(guest: Guest, code: str) -> list[str]:
        end = f"s = socket(AF_RDS, SOCK_SEQPACKET); s.bind(('{guest.address}', 9))"
        return ["python3", "-uc", f"from socket import *; import time; {end}; {code}"]

    def send(size: int) -> None:
        to = f"('{receiver.address}', 9)"
        sender.run(on_socket(sender, f"s.sendto(bytes({size}), {to}); time.sleep(2)"))

    waiting = receiver.start(on_socket(receiver, "print(0); print(s.recv(1)); s.recv(99999)"))
    waiting.wait_for("^0")
    send(1)
    waiting.wait_for("^b")
    with lying(receiver, "delay-event,event=completion,ms=60000"):
        send(20_000)
        waiting.wait(timeout=15)


@pytest.mark.slow
def test_overrun_of_a_kernel_cq_resets_the_card(guests: Guests) -> None:
    log = KernelLog(guests[0])
    with lying(guests[0], "cq-overrun,nth=1"):
        knock = guests[0].start(KNOCK, env={"PEER": guests[1].address})
        log.wait_for("a CQ of the kernel has overrun", seconds=8)
    knock.wait(check=False)
    log.wait_for("the card runs again")
    await_address(guests[0])


@pytest.fixture
def nvme(boot: Callable[..., Guests]) -> Guests:
    """Guest 0 is a target with SRQs, and guest 1 is connected to it, and idle."""
    guests = target, host = boot(share=EXAMPLES, fresh=True)
    for guest in guests:
        serve_nvme(guest, shared_receives=True)
    options = f"traddr={target.address},nqn=demo,keep_alive_tmo=600"
    host.run(f"echo transport=rdma,{options} >/dev/nvme-fabrics; qhca-busy nvme_io; sleep 1")
    return guests


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "words"),
    cases(
        0,
        repeat=("repeat-cqe", NOT_OUTSTANDING),
        wr_id=("corrupt-cqe,offset=2,value=1", "names no request of its SRQ"),
    ),
)
def test_kernel_srq_gets_no_false_completion(nvme: Guests, spec: str, words: str) -> None:
    target, host = nvme
    with reset_for(target, f"{spec},nth=1", "bad_completions", words):
        host.start("qhca-busy nvme_io")
    host.run("qhca-busy delete_controllers")
    host.run("qhca-busy nvme", env={"PEER": target.address})


@pytest.mark.slow
def test_drain_ends_without_its_completion(nvme: Guests) -> None:
    target, host = nvme
    flushed = counters(host).get("wqe_flushed", 0)
    with reset_for(host, "delay-cqe,ms=60000", "bad_completions", "is not being flushed", 30):
        deletion = host.start("qhca-busy delete_controllers")
    deletion.wait(timeout=10)
    assert counters(host)["wqe_flushed"] > flushed
    host.run("qhca-busy nvme", env={"PEER": target.address})


@pytest.mark.slow
def test_drain_of_a_send_queue_alone_ends_too(nvme: Guests) -> None:
    """With an SRQ, the QP's only request is the drain's own, and that is not signaled."""
    target, _ = nvme
    with reset_for(target, "delay-cqe,ms=60000", "bad_completions", "is not being flushed", 30):
        removal = target.start("rm /sys/kernel/config/nvmet/ports/*/subsystems/*")
    removal.wait(timeout=10)
