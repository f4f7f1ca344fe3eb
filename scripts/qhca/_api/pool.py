# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests that outlive a test, for later tests with the same options."""

import os
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from qhca_launcher.machine.plan import Plan
from qhca_launcher.options import variables
from qhca_launcher.options.guest_options import GuestOptions

from .guests import Guests, in_use, plan_for

KEPT_SETS = 3


def _key_of(options: GuestOptions) -> Hashable:
    """The options, with what they take from this process."""
    folder = os.getcwd() if options.root or options.mount else None
    return options, folder, tuple(variables.values_of(options.env).items())


class Pool:
    """The first build runs within the context manager that around_build() gives."""

    def __init__(
        self,
        build: bool = True,
        around_build: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        self._build = build
        self._around_build = around_build
        self._idle: dict[Hashable, Guests] = {}
        self._keys: dict[Guests, Hashable] = {}

    def _plan(self, options: GuestOptions) -> Plan:
        """One build serves all tests, but another kernel is a build of its own."""
        if options.no_build or not (self._build or options.kernel):
            return plan_for(replace(options, no_build=True))
        with self._around_build() if self._build else nullcontext():
            plan = plan_for(options)
        self._build = self._build and bool(options.kernel)
        return plan

    def _start(self, plan: Plan) -> Guests:
        return Guests(plan)

    def take(self, options: GuestOptions, fresh: bool) -> Guests:
        """With fresh they are new, and no later test gets them."""
        key = _key_of(options)
        if not fresh and key in self._idle:
            in_use.append(guests := self._idle.pop(key))
        else:
            guests = self._start(self._plan(options))
        if fresh or options.timeout:
            guests.discard()
        self._keys[guests] = key
        return guests

    def give_back(self, guests: Guests) -> list[str]:
        """Returns the leaks of any guests that it shuts down."""
        key = self._keys.pop(guests)
        if guests._is_reusable and key not in self._idle:
            in_use.remove(guests)
            self._idle[key] = guests
        else:
            return guests._retire()
        return self._retire_oldest() if len(self._idle) > KEPT_SETS else []

    def _retire_oldest(self) -> list[str]:
        troubles = self._idle.pop(next(iter(self._idle)))._retire()
        return [f"In guests that earlier tests have used, {trouble}" for trouble in troubles]

    def close(self) -> list[str]:
        return [trouble for _ in range(len(self._idle)) for trouble in self._retire_oldest()]
