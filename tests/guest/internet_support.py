# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of --internet share. They reach only servers of their own, on loopback."""

import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from qhca_launcher.client import ssh


@contextmanager
def web_server(folder):
    """Serves the folder on the host's loopback, and gives the port."""
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def from_host(session, program, *words, check=True, **popen):
    """Runs the host's ssh or scp with the session's settings."""
    command = [program, "-F", ssh.config_file(session), *words]
    if "input" not in popen:
        popen["stdin"] = subprocess.DEVNULL
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=120, check=False, **popen
    )
    if check:
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done
