# SPDX-License-Identifier: GPL-2.0-or-later
"""Turning the launcher's errors into this package's."""

from types import TracebackType

from qhca_launcher.channels.qmp import QmpError
from qhca_launcher.messages import EXIT_USAGE, LauncherError

from .._errors import Error, OptionError


class PublicErrors:
    """A context manager. It is a class so that pytest shows no frame of contextlib."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: object, _traceback: TracebackType | None) -> None:
        __tracebackhide__ = True
        if isinstance(error, LauncherError):
            is_callers = error.status == EXIT_USAGE or isinstance(error, QmpError)
            raise (OptionError if is_callers else Error)(str(error)) from None
        if isinstance(error, OSError):
            raise Error(str(error)) from error
