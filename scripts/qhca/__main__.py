# SPDX-License-Identifier: GPL-2.0-or-later
"""The command `qhca` that pip installs, and `python3 -m qhca`."""

import os
import sys
from typing import NoReturn

from . import _home
from ._errors import Error

EXIT_FAILURE = 125  # as the launcher's


def main() -> NoReturn:
    try:
        launcher = _home.find() / "qhca"
    except Error as error:
        print(f"qhca: {error}", file=sys.stderr)
        sys.exit(EXIT_FAILURE)
    os.execv(sys.executable, [sys.executable, str(launcher), *sys.argv[1:]])


if __name__ == "__main__":
    main()
