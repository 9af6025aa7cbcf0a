"""Imports within the Python package point one way, those inside functions included."""

import ast
from graphlib import TopologicalSorter

from tests.session import ROOT

#: Each imports only from itself and from earlier rows.
LAYERS = [
    ["errors"],
    ["code_page", "paths", "pictures", "processes", "roms", "source", "waiting"],
    ["install", "logs"],
    ["scratch", "variables"],
    ["hosts", "services"],
    ["link"],
    ["identity", "result"],
    ["journal", "launcher"],
    ["client"],
    ["api"],
    ["copies", "replay"],
    ["__init__"],
    ["server", "pytest_plugin"],
    ["cli"],
    ["__main__"],
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "emulua").rglob("*.py")
}


def part_of(module):
    return f"{module}.__init__".split(".")[1]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)


IMPORTS = {module: set(imported_by(path)) & FILES.keys() for module, path in FILES.items()}


def test_every_part_has_a_layer():
    assert {part_of(module) for module in FILES} == RANK.keys()


def test_imports_point_down():
    crossings = [(one, other) for one in IMPORTS for other in IMPORTS[one] if part_of(one) != part_of(other)]
    assert ("emulua.client", "emulua.launcher") in crossings, "an import inside a function must be seen"
    assert [(one, other) for one, other in crossings if RANK[part_of(other)] >= RANK[part_of(one)]] == []


def test_no_modules_import_each_other():
    assert set(TopologicalSorter(IMPORTS).static_order()) == FILES.keys()
