"""The Lua side's imports point one way, and only some of its files know of consoles."""

import re

from tests.session import ROOT

#: Each folder imports only from itself and those before it.
LUA = ["boot", "base", "values", "cpu", "consoles", "link", "runtime", "sandbox", "machine", "history", "mcp"]
LUA += ["core", "adapter"]
LUA_FILES = sorted((ROOT / "bridges").rglob("*.lua"))


def lua_imports():
    for path in LUA_FILES:
        parts = path.relative_to(ROOT / "bridges").with_suffix("").parts
        folder = parts[1] if len(parts) > 1 else "emulators"
        for name in re.findall(r'import\("([\w.]+)"\)', path.read_text("utf-8")):
            yield path.name, folder, name


def test_lua_imports_point_one_way():
    order = [*LUA, "emulators"]
    found = list(lua_imports())
    assert len(found) > 200
    assert [(file, name) for file, folder, name in found if order.index(name.split(".")[0]) > order.index(folder)] == []


def test_only_consoles_cpus_and_adapters_ask_which_console_they_have():
    ids = "|".join(path.stem for path in LUA_FILES if path.parent.name == "consoles" and path.stem != "index")
    asking = re.compile(
        rf"""["'](?:{ids})["']|\.system *[=~!]=|import\("(?:cpu\.|consoles\.(?!index))""", re.IGNORECASE
    )
    shared = [path for path in LUA_FILES if not {"consoles", "cpu", "emulators"} & set(path.parts[-3:-1])]
    shared = [path for path in shared if path.parent.name != "bridges"]
    assert len(shared) > 50
    assert [path.name for path in shared if asking.search(path.read_text("utf-8"))] == []
