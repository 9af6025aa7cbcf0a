"""The Lua type check finds the mistakes that it is there for."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.hosts import not_on_windows
from tests.session import ROOT

pytestmark = not_on_windows
MISTAKES = {
    'files.raed("x")': "undefined-field",
    "print(limits.no_such_limit)": "undefined-field",
    "print(hold.hled)": "undefined-field",
    'import("base.clock").nwo()': "undefined-field",
    "emuu.log()": "undefined-global",
    "files.read()": "missing-parameter",
    'files.read("x", 1, 2)': "redundant-parameter",
    "files.read({})": "param-type-mismatch",
}
PREAMBLE = [
    "local import = ...",
    'local files = import("base.files")',
    'local limits = import("base.limits")',
    'local hold = import("runtime.hold")',
    'emu.log(files.read("x", 1), hold.held)',
]
MODULES = sorted(
    ".".join(path.relative_to(ROOT / "bridges/emulua").with_suffix("").parts)
    for path in (ROOT / "bridges/emulua").glob("*/**/*.lua")
)


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    """The check's run on a copy of the bridge, with two wrong files added."""
    copy = tmp_path_factory.mktemp("lua types")
    for folder in ("bridges", "scripts"):
        shutil.copytree(ROOT / folder, copy / folder)
    shutil.copy(ROOT / ".luarc.json", copy)
    (copy / "bridges/emulua/mcp/wrong.lua").write_text("\n".join([*PREAMBLE, *MISTAKES]))
    each = [f'print(import("{name}").misspelt)' for name in MODULES]
    (copy / "bridges/emulua/mcp/each.lua").write_text("\n".join([PREAMBLE[0], *each]))
    return subprocess.run([sys.executable, ROOT / "scripts/check-lua", copy], capture_output=True, text=True)


pytestmark = pytest.mark.xdist_group("lua-types")


def test_each_mistake_is_one_line_and_fails_the_check(check):
    found = re.findall(r"wrong\.lua:(\d+): ([\w-]+):", check.stdout)
    assert found == [(str(line), code) for line, code in enumerate(MISTAKES.values(), len(PREAMBLE) + 1)], check.stderr
    assert check.returncode == 1


def test_no_module_lets_a_misspelt_field_pass(check):
    caught = {MODULES[int(line) - 2] for line in re.findall(r"each\.lua:(\d+): undefined-field", check.stdout)}
    # A module that declares itself a map has a field for every key.
    sources = {name: (ROOT / f"bridges/emulua/{name.replace('.', '/')}.lua").read_text("utf-8") for name in MODULES}
    a_map = r"---@type table<.*\nlocal (\w+) = (?s:.*)\nreturn (setmetatable\()?\1\b"
    assert {name for name in sources.keys() - caught if not re.search(a_map, sources[name])} == set()


def test_every_import_names_a_module():
    """The server takes an unknown module for one of any type."""
    sources = [path.read_text("utf-8") for path in (ROOT / "bridges").rglob("*.lua")]
    assert {name for text in sources for name in re.findall(r'import\("([^"]+)"\)', text)} - set(MODULES) == {"boot"}
