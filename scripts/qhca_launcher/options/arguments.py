# SPDX-License-Identifier: GPL-2.0-or-later
"""Argument parsing that all subcommands share: error messages, repeated options and paths."""

import argparse
import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from ..messages import UsageError, say

COMMAND_USAGE = "-- COMMAND [ARGUMENT ...]"


class _StoreOne(argparse.Action):
    """Keeps an option's last value, and says so if that replaces another."""

    def __init__(self, *args: Any, type: Callable[[str], object] = str, **settings: Any) -> None:
        # The value is converted here and not by argparse, so that a message can quote it as typed.
        super().__init__(*args, **settings)
        self._convert = type
        self._earlier: str | None = None

    def _converted(self, text: str) -> object:
        try:
            return self._convert(text)
        except argparse.ArgumentTypeError as error:
            raise argparse.ArgumentError(self, str(error)) from None
        except ValueError:
            kind = "a whole number" if self._convert is int else "a number"
            raise argparse.ArgumentError(self, f"{text!r} is not {kind}") from None

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option: str | None = None,
    ) -> None:
        value = self._converted(values) if isinstance(values, str) else values
        if option and isinstance(values, str):
            if self._earlier is not None and value != getattr(namespace, self.dest):
                say_replaced(option, self._earlier, values)
            self._earlier = values
        setattr(namespace, self.dest, value)


class Parser(argparse.ArgumentParser):
    """Parses one command line, and raises a one-sentence UsageError if it is wrong."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _StoreOne)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.removeprefix('argument ')}; see `{self.prog} --help`")


def say_replaced(option: str, earlier: str, later: str) -> None:
    say(f"{option} {shlex.quote(later)} replaces the earlier {option} {shlex.quote(earlier)}")


def add_command(parser: argparse.ArgumentParser, before: str, required: bool = True) -> None:
    """Declares COMMAND. `before` stands for the other arguments in the usage line."""
    parser.usage = f"%(prog)s {before} {COMMAND_USAGE}"
    text = "a program and its arguments, which no shell reads"
    parser.add_argument("command", nargs="+" if required else "*", metavar="COMMAND", help=text)


def path(text: str) -> Path:
    # Empty text most likely comes from an unset shell variable. Path would read it as ".".
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(os.path.realpath(text))


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise UsageError(complaint)


def _exists(option: str, place: Path) -> bool:
    try:
        place.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise UsageError(f"{option}: {place}: {error.strerror}") from None
    return True


def check_folder(option: str, folder: Path, access: int) -> None:
    require(_exists(option, folder) and folder.is_dir(), f"{option}: {folder} is not a folder")
    verb = "write to" if access & os.W_OK else "read"
    require(os.access(folder, access | os.X_OK), f"{option}: you may not {verb} {folder}")


def check_input_file(option: str, file: Path) -> None:
    require(_exists(option, file), f"{option}: there is no {file}")
    require(file.is_file(), f"{option}: {file} is not a file")
    require(os.access(file, os.R_OK), f"{option}: you may not read {file}")


def check_output_folder(option: str, folder: Path) -> None:
    """Requires a writable folder, or one that can be made."""
    nearest = next(each for each in (folder, *folder.parents) if _exists(option, each))
    check_folder(option, nearest, os.W_OK)


def check_output_file(option: str, file: Path) -> None:
    if _exists(option, file):
        require(not file.is_dir(), f"{option}: {file} is a folder")
        require(os.access(file, os.W_OK), f"{option}: you may not write to {file}")
    else:
        require(file.parent.is_dir(), f"{option}: there is no folder {file.parent}")
        check_folder(option, file.parent, os.W_OK)
