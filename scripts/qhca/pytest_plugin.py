# SPDX-License-Identifier: GPL-2.0-or-later
"""The pytest plugin. docs/python.md shows its use.

pytest loads it in every project, so it imports the launcher only once a test asks for guests.
"""

import sys
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import pytest

from ._errors import Error

if TYPE_CHECKING:
    from . import Boot, Guests
    from ._api.pool import Pool


def pytest_addoption(parser: "pytest.Parser") -> None:
    add = parser.getgroup("qhca", "guests that have an emulated RDMA card").addoption
    add(
        "--qhca-options",
        action="append",
        default=[],
        metavar="OPTIONS",
        help="options for all guests, as in --qhca-options='--nic mlx5 --memory 2G'",
    )
    add("--qhca-artifacts", metavar="DIR", help="save the guests' logs, in a folder for each test")
    parser.addini("qhca_options", "options of `qhca up` for all guests", "args")
    parser.addini("qhca_reuse", "let tests with equal options share guests", "bool", default=False)


def pytest_configure(config: "pytest.Config") -> None:
    config.addinivalue_line("markers", "qhca(**options): options for this test's guests")


def _in_use() -> "list[Guests]":
    module = sys.modules.get(f"{__package__}._api.guests")
    return list(module.in_use) if module else []


def _fail_on(troubles: list[str]) -> None:
    if troubles:
        pytest.fail("\n".join(troubles), pytrace=False)


@pytest.hookimpl(trylast=True)
def pytest_runtest_call() -> None:
    """Runs after the test's function, unless that has raised."""
    _fail_on([trouble for guests in _in_use() for trouble in guests._troubles()])


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: "pytest.CallInfo[None]") -> Generator[None, Any, None]:
    report = (yield).get_result()
    if call.excinfo is None:
        return
    for guests in _in_use():
        guests.discard()
        if report.failed and (text := guests.describe()):
            # A section of the traceback is also in a JUnit report, and with --show-capture=no.
            if hasattr(report.longrepr, "addsection"):
                report.longrepr.addsection("qhca", text)
            else:
                report.sections.append(("qhca", text))


@pytest.fixture(scope="session")
def _qhca_pool(pytestconfig: "pytest.Config") -> "Iterator[Pool]":
    try:
        from ._api.pool import Pool
    except Error as error:
        raise pytest.fail.Exception(f"qhca: {error}", pytrace=False) from None

    # The first build takes minutes, and sudo may ask for a password.
    capture = pytestconfig.pluginmanager.getplugin("capturemanager")
    pool = Pool(around_build=capture.global_and_fixture_disabled if capture else nullcontext)
    yield pool
    _fail_on(pool.close())


@pytest.fixture
def qhca_boot(_qhca_pool: "Pool", request: "pytest.FixtureRequest") -> "Iterator[Boot]":
    """Like qhca.boot(), with the options of the settings and markers, for the length of a test."""
    from ._api.lease import Lease

    lease = Lease(_qhca_pool, request.node)
    yield lease.boot
    _fail_on(lease.end())


@pytest.fixture
def qhca_guests(qhca_boot: "Boot") -> "Guests":
    """Running guests: two with the card, unless a setting or a marker says otherwise."""
    __tracebackhide__ = True
    return qhca_boot()
