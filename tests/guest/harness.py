# SPDX-License-Identifier: GPL-2.0-or-later
"""The package qhca's guests, opened up for tests that reach into the launcher."""

import os
from dataclasses import replace
from pathlib import Path

import qhca
from linux_reports import is_linuxs_own
from qhca._api import pool
from qhca._api.command import TIMEOUT
from qhca_launcher.builder.kernel import Kernel
from qhca_launcher.channels.qmp import NIC_PATH

# That of `qhca check --kernel`
TEST_KERNEL = Kernel(Path(name) if (name := os.environ.get("QHCA_TEST_KERNEL")) else None)
# Time-outs are this many times as long on a kernel with checks.
SLOWDOWN = 5


def patience(seconds, plan):
    return seconds * SLOWDOWN if plan.is_checked else seconds


class Command(qhca.Command):
    def _await(self, condition, timeout):
        return super()._await(condition, patience(timeout, self._machine.plan))


class Guest(qhca.Guest):
    _command_type = Command

    @property
    def machine(self):
        return self._machine

    @property
    def session(self):
        return self._machine.plan.session

    def start(self, command, stdin=b"", env=None, timeout=TIMEOUT):
        print(f"$ guest {self.rank}: {command}")
        return super().start(command, stdin, env, timeout)

    def get_property(self, name):
        return self.qmp("qom-get", path=NIC_PATH, property=name)

    def set_property(self, name, value):
        self.qmp("qom-set", path=NIC_PATH, property=name, value=value)


class Guests(qhca.Guests):
    _guest_type = Guest

    @property
    def cluster(self):
        return self._cluster

    @property
    def session(self):
        return self._cluster.session

    def run_all(self, command, timeout=TIMEOUT, check=True, env=None):
        return super().run_all(command, patience(timeout, self.cluster.plan), check, env)

    def _describe_reports(self, guest, reports):
        if any(map(is_linuxs_own, reports)):
            self.discard()  # most checks make only one report, so later tests need new guests
        return super()._describe_reports(guest, [r for r in reports if not is_linuxs_own(r)])

    def end_test(self):
        return self._end_test()


class Pool(pool.Pool):
    """Its guests can have a further disk, whose files hide those of the others."""

    def __init__(self, build, top_disk=None):
        super().__init__(build)
        self.top_disks = (top_disk,) if top_disk else ()

    def _start(self, plan):
        images = replace(plan.images, disks=self.top_disks + plan.images.disks)
        return Guests(replace(plan, images=images))
