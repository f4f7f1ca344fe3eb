# SPDX-License-Identifier: GPL-2.0-or-later
"""Boot guests and leave them running, for exec, shell and down."""

import argparse
import os
import signal
import socket
import threading
import traceback
from contextlib import suppress

from ..channels.frames import Connection, Kind
from ..channels.remote_process import encode_error, raise_error
from ..client import session, ssh
from ..guests import kernel_checks
from ..guests.cluster import Cluster, prepare
from ..machine.plan import Plan
from ..messages import EXIT_FAILURE, LauncherError, say
from ..options import guest_arguments
from ..terminal import streams


def add_arguments(parser: argparse.ArgumentParser) -> None:
    guest_arguments.add_arguments(parser)
    session.add_argument(parser)


def _keep_guests(plan: Plan, parent: Connection) -> None:
    """The background process that owns the guests."""

    def stop_unless_accepted() -> None:
        if not parent.receive():
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_unless_accepted, daemon=True).start()
    with Cluster(plan) as cluster:
        # Let go of the streams, so that a reader of `qhca up` sees their end when it exits.
        for fd in (streams.STDIN, streams.STDOUT, streams.STDERR):
            streams.discard(fd)
        parent.send(Kind.REPLY)
        try:
            cluster.wait()
            kernel_checks.conclude(cluster)
        except LauncherError as error:
            plan.session.failure_file.write_bytes(encode_error(error))


def _close_inherited() -> None:
    """Closes our caller's other descriptors, whose readers would wait until the guests end."""
    for fd in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):  # listdir()'s own descriptor is closed by now
            if fd > streams.STDERR and os.get_inheritable(fd):
                os.close(fd)


def _start_keeper(plan: Plan) -> Connection:
    """Forks the keeper, which runs _keep_guests(), and returns a connection to it."""
    ours, theirs = socket.socketpair()
    # Until the keeper has left the terminal's session, Ctrl-C would reach it too.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    if os.fork():
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        theirs.close()
        return Connection(ours)
    parent = Connection(theirs)
    status = EXIT_FAILURE
    try:
        ours.close()
        os.setsid()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        _close_inherited()
        _keep_guests(plan, parent)
        status = 0
    except LauncherError as error:
        parent.send(Kind.ERROR, encode_error(error))
    except Exception:  # noqa: BLE001 (os._exit would hide it)
        traceback.print_exc()
    finally:
        os._exit(status)


def main(args: argparse.Namespace) -> int:
    plan = prepare(guest_arguments.from_arguments(args), args.session)
    keeper = _start_keeper(plan)
    frame = keeper.receive()
    if not frame:
        raise LauncherError("the process that was to keep the guests has died")
    if frame.kind == Kind.ERROR:
        raise_error(frame.data)
    keeper.send(Kind.ACK)
    for rank, guest in enumerate(plan.session.guests()):
        env = guest["env"]
        say(f"guest {rank} is up: {env['QHCA_DEV']} at {env['QHCA_ADDRS'].split()[rank]}")
    say(f"consoles and QMP sockets are in {plan.session.folder}")
    if plan.options.internet:
        say(f"ssh, scp and rsync reach guestN by the settings in {ssh.config_file(plan.session)}")
    return 0
