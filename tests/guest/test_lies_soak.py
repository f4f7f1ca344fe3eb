# SPDX-License-Identifier: GPL-2.0-or-later
"""Random lies under all kinds of traffic, on the kernel that checks itself.

QHCA_SOAK_SECONDS sets the length, and QHCA_SOAK_SEED the lies. QHCA_SOAK_KERNEL is as --kernel;
if it is empty, the stock kernel runs, which checks less but is told many more lies.
"""

import itertools
import os
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator

import pytest

from driver_support import rping
from harness import Guest, Guests
from lies_support import serve_nvme
from mlx5_support import table
from programs_support import counter, eventually, verify
from software_support import EXAMPLES
from vm_support import FUNCTION_LEVEL_RESET, await_address

SECONDS = int(os.environ.get("QHCA_SOAK_SECONDS", "60"))
SEED = int(os.environ.get("QHCA_SOAK_SEED", "1"))
KERNEL = os.environ.get("QHCA_SOAK_KERNEL", "debug") or None
ROUND_SECONDS = 3
CHECK_SECONDS = 20
# Far more than Linux's slowest way out takes: an rdma_cm connection that gets no answer.
HANG_SECONDS = 240

# This entry goes early in a removal, while the device's own stays until the end.
HAS_DEVICE = "test -e /sys/class/infiniband_verbs/uverbs*"

WORKS = ("nvme", "rping_server", "rping_client", "loopback", "objects", "ethernet")
DRIVERS_COUNTERS = (
    "bad_completions",
    "bad_events",
    "bad_replies",
    "bad_descriptors",
    "bad_user_completions",
    "missed_events",
)
WAITS_MS = (1, 5, 50, 500, 3000)

# Most bytes are reserved or only shown, so half of the corruptions aim at these ones.
TELLING_BYTES = {
    "corrupt-cqe": [*range(8), *range(16, 32), *range(44, 56), *range(60, 64)],
    "corrupt-event": [0, *range(4, 8), *range(60, 64)],
    "corrupt-reply": [*range(12)],
    "corrupt-descriptor": [*range(10, 16), *range(28, 32)],
}
TIMING_KINDS = ("repeat-cqe", "delay-cqe", "reorder-cqe", "repeat-event", "delay-event")
KINDS = (*TELLING_BYTES, *TIMING_KINDS)


def random_lie(draw: random.Random, kind: str) -> str:
    words = [kind, f"probability={draw.choice((5, 25, 100))}%", f"count={draw.randint(1, 6)}"]
    if kind in TELLING_BYTES and draw.random() < 0.5:
        words.append(f"offset={draw.choice(TELLING_BYTES[kind])}")
        if draw.random() < 0.5:
            words.append(f"value={draw.choice((0, 1, 0xFF, draw.randrange(0x100)))}")
    elif kind.startswith("delay") or (kind in TIMING_KINDS and draw.random() < 0.5):
        words.append(f"ms={draw.choice(WAITS_MS)}")
    return ",".join([*words, f"seed={draw.randrange(1 << 32)}"])


def random_lies(draw: random.Random) -> Iterator[str]:
    """Each kind comes once before any comes again."""
    while True:
        for kind in draw.sample(KINDS, len(KINDS)):
            yield random_lie(draw, kind)


class Victim:
    """A guest that is kept busy, and is watched for work that never ends."""

    def __init__(self, guest: Guest, peer: Guest) -> None:
        self.guest = guest
        self.env = {"PEER": peer.address}
        self.loops = [
            guest.start(f"nice qhca-busy loop {work}", env=self.env, timeout=SECONDS + 3600)
            for work in WORKS
        ]
        self.progress = dict.fromkeys(WORKS, (0, time.monotonic()))
        self.next_check = 0.0

    def statuses(self) -> dict[str, list[str]]:
        lines = self.guest.run(f"cd /tmp/busy; grep -sH . {' '.join(WORKS)}", check=False).stdout
        pairs = [line.split(":") for line in lines.split()]
        return {work: [status for name, status in pairs if name == work] for work in WORKS}

    def blocked_tasks(self) -> str:
        return self.guest.run("dmesg -C; echo w >/proc/sysrq-trigger; dmesg", check=False).stdout

    def check_progress(self) -> None:
        if time.monotonic() < self.next_check:
            return
        self.next_check = time.monotonic() + CHECK_SECONDS
        for work, statuses in self.statuses().items():
            rounds, since = self.progress[work]
            if len(statuses) > rounds:
                self.progress[work] = len(statuses), time.monotonic()
            elif time.monotonic() - since > HANG_SECONDS:
                pytest.fail(f"{work} hangs in guest {self.guest.rank}:\n{self.blocked_tasks()}")

    def await_device(self) -> None:
        """The driver must bring the card back, unless it has said that it gives up."""
        deadline = time.monotonic() + HANG_SECONDS
        while self.guest.run(HAS_DEVICE, check=False).status:
            if "cannot restart the card" in self.guest.run("dmesg --read-clear").stdout:
                self.guest.run(FUNCTION_LEVEL_RESET)
            if time.monotonic() > deadline:
                pytest.fail(f"guest {self.guest.rank} has no device:\n{self.blocked_tasks()}")
            time.sleep(0.5)

    def stop(self) -> None:
        deadline = time.monotonic() + HANG_SECONDS
        while any(loop.running for loop in self.loops):
            if time.monotonic() > deadline:
                pytest.fail(f"work hangs in guest {self.guest.rank}:\n{self.blocked_tasks()}")
            time.sleep(0.5)
        assert [loop.output for loop in self.loops if loop.output] == []


def lie_for_a_round(victim: Victim, lies: list[str]) -> Counter[str]:
    """The hits, by kind. The other card tells the truth meanwhile."""
    print(f"guest {victim.guest.rank}: {' '.join(lies)}")
    for lie in lies:
        victim.guest.set_property("fault", lie)
    time.sleep(ROUND_SECONDS)
    hits: Counter[str] = Counter()
    for row in table(victim.guest, "faults"):
        hits[row["spec"].partition(",")[0]] += row["hits"]
    victim.guest.set_property("clear-fault", "all")
    return hits


def soak(victims: list[Victim]) -> Counter[str]:
    """Goes on past its time until every kind has hit."""
    draw = random.Random(SEED)
    lies = random_lies(draw)
    hits: Counter[str] = Counter()
    end = time.monotonic() + SECONDS
    while time.monotonic() < end or (missing := [kind for kind in KINDS if not hits[kind]]):
        assert time.monotonic() < end + HANG_SECONDS, f"{missing} never hit"
        victim = draw.choice(victims)
        victim.await_device()
        hits += lie_for_a_round(victim, list(itertools.islice(lies, draw.randint(1, 3))))
        for each in victims:
            each.check_progress()
    return hits


def check_works_again(guests: Guests, victims: list[Victim]) -> None:
    # Some lies cannot be told from the truth, such as a link that is down. A reset ends them.
    for victim in victims:
        victim.await_device()
        victim.guest.run(FUNCTION_LEVEL_RESET)
        await_address(victim.guest)
    verify(guests, "--op send --count 50 --events")
    rping(guests, guests[0].address)
    for victim in victims:
        for work in ("nvme", "loopback", "objects", "ethernet"):
            victim.guest.run(f"qhca-busy {work}", env=victim.env)
    for guest in guests:
        eventually(lambda g=guest: [row["type"] for row in table(g, "qp")], ["GSI"], seconds=60)


@pytest.mark.slow
def test_driver_survives_random_lies(boot: Callable[..., Guests]) -> None:
    guests = boot(kernel=KERNEL, share=EXAMPLES, fresh=True)
    for guest in guests:
        serve_nvme(guest, shared_receives=guest.rank == 0)
    victims = [Victim(guests[0], guests[1]), Victim(guests[1], guests[0])]

    hits = soak(victims)
    guests.run_all("touch /tmp/busy/stop")
    for victim in victims:
        victim.stop()
    check_works_again(guests, victims)

    caught = {name: sum(counter(guest, name) for guest in guests) for name in DRIVERS_COUNTERS}
    print(f"seed {SEED}, hits: {dict(hits)}, caught: {caught}")
    for victim in victims:
        for work, statuses in victim.statuses().items():
            print(f"guest {victim.guest.rank} {work}: {statuses.count('0')} of {len(statuses)}")
    assert sum(caught.values()) > 0
    if KERNEL == "debug":
        guests.run_all("grep -x ' *debug_locks: *1' /proc/lockdep_stats")
