# SPDX-License-Identifier: GPL-2.0-or-later
"""A set of guests that this process owns, from boot to shutdown."""

import itertools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any, Self, TypeVar

from .. import builder
from ..builder import user_root, vfio_user
from ..channels.barrier import Barrier
from ..channels.guest_agent import Agent
from ..client.session import Session, no_such_guest
from ..lab import leaks
from ..machine import accel, cloud_image, debugger, folders, preflight, shares, snapshot
from ..machine.plan import Plan
from ..messages import EXIT_TIMEOUT, LauncherError, later
from ..network import macsec, wires
from ..options.guest_options import GuestOptions
from . import coverage, internet, migration
from .guest import Guest
from .session_server import Operations, SessionServer

BOOT_SECONDS = 240
BOOT_SECONDS_PER_GUEST = 30
BOOT_SECONDS_PER_EMULATED_IMAGE = 180

T = TypeVar("T")
_unnamed = itertools.count()


def prepare(options: GuestOptions, session_name: str | None = None) -> Plan:
    """Checks the options, builds what the guests need, and returns their plan."""
    unnamed = f"run-{os.getpid()}-{next(_unnamed)}"
    session = Session(unnamed if session_name is None else session_name)
    preflight.check_host(options)
    cloud_image.check_files(options)
    make = builder.last_built if options.no_build else builder.build
    images = make(options.packages, options.chosen_kernel)
    if options.gdb:
        debugger.fetch_symbols(options.kernel)
    if options.has_servers:
        vfio_user.build(keep_stale=options.no_build)
    preflight.check_built(options)
    cloud_image.check(options)
    root = user_root.prepare(options.root) if options.root else None
    shared = folders.shares_of(options, root)
    shares.prepare(options, shared)
    start = folders.start_of(options, root)
    wires.prepare(options)
    accelerator = accel.choose(images)
    preflight.check_cpu(options, accelerator)
    saved = {nic: snapshot.take(options, images, accelerator, nic) for nic in set(options.nic)}
    keys = macsec.draw_channels(options)
    checks = options.chosen_kernel.is_checked, leaks.are_sought(options)
    return Plan(options, images, session, accelerator, saved, keys, root, shared, start, *checks)


class Cluster:
    """A context manager. The guests die with the thread that enters it, even if that is killed."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.options = plan.options
        self.session = plan.session
        self.guests: list[Guest] = []
        self.failure: LauncherError | None = None
        self.barrier = Barrier(self.options.count, self._release, self._notify)
        self._finished = False
        self._changed = threading.Condition()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._launch()
            self._await_boot()
        except BaseException:
            self._cleanup.close()
            raise
        if folder := self.options.coverage:
            self._cleanup.callback(coverage.save, self.guests, self.options.chosen_kernel, folder)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def guest(self, rank: int) -> Guest:
        if not 0 <= rank < len(self.guests):
            raise no_such_guest(rank, len(self.guests))
        return self.guests[rank]

    def operations(self) -> Operations:
        """What other processes can ask for with Session.request()."""
        return {"describe": self._describe, "down": self.finish, "migrate": self._migrate}

    def _describe(self) -> list[dict[str, Any]]:
        return [
            {
                "nic": self.options.nic_of(guest.rank),
                "cards": self.options.cards,
                "pid": guest.process.pid if guest.process else None,
                "env": {key: value for key, value in guest.env.items() if key.startswith("QHCA_")},
            }
            for guest in self.guests
        ]

    def _migrate(self, rank: int, downtime_ms: int) -> dict[str, Any]:
        migration.check_plan(self.plan, rank)
        return migration.migrate(self.guest(rank), self.guests, self.fail, downtime_ms)

    def _release(self, rank: int, ticket: int, complaint: str) -> None:
        self.guests[rank].agent.release(ticket, complaint)

    def _notify(self, rank: int, text: str) -> None:
        self.guests[rank].agent.notify(text)

    def _report(self, headline: str) -> str:
        waits = [self.barrier.wait_of(guest.rank) for guest in self.guests]
        with ThreadPoolExecutor(self.options.count) as pool:  # each QEMU may be slow to answer
            reports = pool.map(Guest.report, self.guests, waits)
        return "\n".join([headline, *reports])

    def time_out(self) -> None:
        headline = f"timed out after {self.options.timeout:g} s"
        self.fail(LauncherError(self._report(headline), EXIT_TIMEOUT))

    def _launch(self) -> None:
        self._cleanup.callback(os.close, self.session.claim())
        self._cleanup.callback(self._remove_session)
        self._cleanup.callback(self._stop_guests)
        networks = [wires.connect(self.options) for _ in range(self.options.cards)]
        for rank, ends in enumerate(zip(*networks, strict=True)):
            self.guests.append(Guest(self.plan, rank, ends, Agent(rank, self.barrier)))
        server = SessionServer(self.session.control_socket, self.guest, self.operations())
        self._cleanup.callback(server.close)
        if self.options.internet:
            internet.prepare(self.plan)
        if self.options.image:
            self._cleanup.enter_context(cloud_image.prepared(self.plan))
        for guest in self.guests:
            self._start(guest)
        if self.options.timeout:
            self._cleanup.callback(later(self.options.timeout, self.time_out).cancel)
        if self.options.gdb:
            debugger.invite(self.plan)

    def _start(self, guest: Guest) -> None:
        for card in range(self.options.cards) if self.options.has_server(guest.rank) else ():
            guest.start_server(card, self.fail)
        saved = self.plan.snapshots[self.options.nic_of(guest.rank)]
        resume = snapshot.resume_arguments(saved) if saved else []
        guest.watch(guest.start_qemu(self.plan, lambda command: command + resume), self.fail)

    def _await_boot(self) -> None:
        is_slow = self.options.image and self.plan.accel == "tcg"
        each = BOOT_SECONDS_PER_EMULATED_IMAGE if is_slow else BOOT_SECONDS_PER_GUEST
        seconds = BOOT_SECONDS + each * len(self.guests)
        # An image may need longer than we guess, so there --timeout decides.
        is_open_ended = self.options.gdb or (self.options.image and self.options.timeout)
        try:
            self.each(Guest.set_up, None if is_open_ended else seconds)
        except TimeoutError:
            report = self._report(f"the guests were not ready after {seconds} s")
            raise LauncherError(report) from None
        self.each(Guest.lower_vcpu_priority)
        for rank in range(self.options.count):
            saved = self.plan.snapshots[self.options.nic_of(rank)]
            snapshot.finish_resuming(saved, self.session.qmp_socket(rank))

    def _stop_guests(self) -> None:
        for guest in self.guests:
            guest.stop()
            guest.agent.close(self.failure or LauncherError("the guests have been shut down"))
            for wire in guest.wires:
                wire.close()

    def _remove_session(self) -> None:
        if not self.session.failure_file.exists():
            self.session.remove()

    def fail(self, error: LauncherError) -> None:
        """Ends all waiting with this error, unless there has been an earlier one."""
        with self._changed:
            self.failure = self.failure or error
            self._changed.notify_all()

    def finish(self) -> None:
        with self._changed:
            self._finished = True
            self._changed.notify_all()

    def _wait_for(self, condition: Callable[[], bool], seconds: float | None = None) -> None:
        with self._changed:
            done = self._changed.wait_for(lambda: self.failure or condition(), seconds)
        if self.failure:
            raise self.failure
        if not done:
            raise TimeoutError

    def wait(self) -> None:
        """Returns after finish(); raises after fail()."""
        self._wait_for(lambda: self._finished)

    def gather(self, jobs: Sequence[Callable[[], T]], seconds: float | None = None) -> list[T]:
        """Runs the jobs at once. Raises as soon as one of them does, or the guests fail."""
        results: dict[int, T] = {}
        errors: list[Exception] = []

        def work(number: int) -> None:
            try:
                results[number] = jobs[number]()
            except Exception as error:  # noqa: BLE001 (the caller's thread raises it)
                errors.append(error)
            with self._changed:
                self._changed.notify_all()

        for number in range(len(jobs)):
            threading.Thread(target=work, args=[number], daemon=True).start()
        self._wait_for(lambda: bool(errors) or len(results) == len(jobs), seconds)
        if errors:
            raise errors[0]
        return [results[number] for number in range(len(jobs))]

    def each(self, job: Callable[[Guest], T], seconds: float | None = None) -> list[T]:
        """gather(), with one job for each guest."""
        return self.gather([partial(job, guest) for guest in self.guests], seconds)
