"""Runs the bridge on lupa. Only plain values cross: no Python object reaches Lua, and no exception."""

import locale
import logging
import signal
import sys
import time
from collections.abc import Callable
from typing import Any

from lupa.lua54 import LuaRuntime

from emulua import code_page, install
from emulua.errors import EmuluaError
from emulua.hosts.sockets import Sockets
from emulua.paths import BRIDGES, Home

_log = logging.getLogger(__name__)

_START = b"""
    local folder, kind, given = ...
    python, package.loaded.python = nil, nil
    local import = assert(loadfile(folder .. "emulua/boot.lua"))(folder)
    import("adapter.side").connect(given)
    import("emulators." .. kind)
"""


class _Process:
    """What the bridge needs of the process itself."""

    def __init__(self) -> None:
        self._signalled = False
        # Ending at once could leave a button down, or the person's states set aside.
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_signalled", True))

    def signalled(self) -> bool:
        return self._signalled

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def _refuse_attribute(*_: object) -> None:
    raise AttributeError


def _to_lua(lua: LuaRuntime, value: object) -> object:
    if value is None or isinstance(value, bytes | int | float):
        return value
    if isinstance(value, str):
        return value.encode(errors="replace")
    if isinstance(value, dict):
        return lua.table_from({_to_lua(lua, key): _to_lua(lua, item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return lua.table_from([_to_lua(lua, item) for item in value])
    raise TypeError(f"{type(value).__name__} has no Lua form")


def _guarded(lua: LuaRuntime, method: Callable[..., object]) -> Callable[..., tuple[bool, object]]:
    """Gives its result as `pcall` would."""

    def call(*arguments: Any) -> tuple[bool, object]:
        try:
            return True, _to_lua(lua, method(*arguments))
        except (EmuluaError, OSError) as error:
            return False, _to_lua(lua, str(error))
        except BaseException as error:
            _log.exception("%s failed", method.__name__)
            return False, _to_lua(lua, f"emulua's side process failed: {error!r}")

    return call


def run(kind: str, machine: object) -> None:
    """Returns when the bridge has stopped. It can call each public method of `machine`."""
    lua = LuaRuntime(
        encoding=None,
        register_eval=False,
        register_builtins=False,
        unpack_returned_tuples=True,
        attribute_filter=_refuse_attribute,
    )
    given = lua.table()
    for name, owner in {b"machine": machine, b"sockets": Sockets(), b"process": _Process()}.items():
        methods = (key for key in dir(type(owner)) if not key.startswith("_"))
        given[name] = lua.table_from({key.encode(): _guarded(lua, getattr(owner, key)) for key in methods})
    locale.setlocale(locale.LC_CTYPE, "C")  # In Windows' own, Lua would take parts of UTF-8 for spaces and letters.
    folder = BRIDGES
    if sys.platform == "win32":  # The package's own may be out of Lua's reach, and lacks the code page's table.
        install.bridges(home := Home())
        folder = home.bridges
    lua.execute(_START, code_page.for_lua(folder) + b"/", kind.encode(), given)
