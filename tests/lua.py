"""Loads the bridge's pure Lua modules into a bare Lua 5.4, with no emulator."""

from functools import cache
from pathlib import Path

from lupa.lua54 import LuaRuntime

MODULES = Path(__file__).parent.parent / "bridges" / "emulua"


def load(name):
    """Return (runtime, module) for a dotted name such as "formats.tbl". Lua strings are bytes."""
    runtime = LuaRuntime(encoding=None)

    @cache
    def import_module(dotted):
        path = dotted.decode().replace(".", "/") + ".lua"
        return runtime.execute((MODULES / path).read_bytes(), import_module, name="@" + path)

    return runtime, import_module(name.encode())
