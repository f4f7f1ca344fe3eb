# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's imports lead only one way, between modules and between folders.

Imports within a function or under TYPE_CHECKING count like any other.
"""

import ast
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

import pytest

from qhca_launcher.paths import SCRIPTS

LAUNCHER = SCRIPTS / "qhca_launcher"


def imported_names(file, package):
    """Dotted and absolute. The last part may be a module, or something that one defines."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)


def imports_in(top):
    """Pairs of importer and imported, each a path below the top folder."""
    files = {}
    for file in top.rglob("*.py"):
        name = ".".join(file.relative_to(top.parent).with_suffix("").parts)
        files[name.removesuffix(".__init__")] = file
    for file in files.values():
        for name in imported_names(file, ".".join(file.parent.relative_to(top.parent).parts)):
            if target := files.get(name) or files.get(name.rpartition(".")[0]):
                yield file.relative_to(top), target.relative_to(top)


def circle_in(top):
    """The modules or folders of one circle, each importing the next; or an empty list."""
    importers = defaultdict(set)
    for source, target in imports_in(top):
        # An import joins the two entries of the innermost folder that holds both of its ends.
        for depth in range(1, len(source.parts) + 1):
            if source.parts[:depth] != target.parts[:depth]:
                importers["/".join(target.parts[:depth])].add("/".join(source.parts[:depth]))
                break
    try:
        TopologicalSorter(importers).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_launcher_has_no_circle():
    assert len(list(imports_in(LAUNCHER))) > 100
    circle = circle_in(LAUNCHER)
    assert not circle, " imports ".join(circle)


@pytest.mark.parametrize(
    ("sources", "members"),
    [
        ({"a.py": "from . import b", "b.py": "import os"}, ""),
        ({"a.py": "from . import b", "b.py": "def f():\n from .a import x"}, "a.py b.py"),
        ({"a.py": "import top.b", "b.py": "if TYPE_CHECKING:\n from top import a"}, "a.py b.py"),
        ({"x/__init__.py": "from . import a", "x/a.py": "from . import N"}, "x/__init__.py x/a.py"),
        (
            {
                "x/a.py": "from ..y import b",
                "y/b.py": "",
                "y/c.py": "from ..x import d",
                "x/d.py": "",
            },
            "x y",
        ),
    ],
)
def test_circle_is_found(tmp_path, sources, members):
    for name, text in sources.items():
        file = tmp_path / "top" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    assert set(circle_in(tmp_path / "top")) == set(members.split())
