"""MCP clients start a server with a handful of variables, and emulators and the compiler need more.

The desktop's change with each login, so they are taken from the nearest process above that has them, which is usually
the client. Those that only a person's shell has are taken from the last `emulua setup`. No other variable is read.
"""

import json
import logging
import os

import psutil

from emulua.logs import tolerate
from emulua.paths import Home

_log = logging.getLogger(__name__)

_NEEDED = """
    DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR XDG_CONFIG_HOME XDG_CACHE_HOME LANG
    WINDIR COMSPEC TMP PROGRAMFILES PROGRAMFILES(X86) PROGRAMDATA
    CC CFLAGS LDFLAGS HOMEBREW_PREFIX DOTNET_ROOT EMULUA_CORES"""
_FILE = "variables.json"


def _needed(variables: dict[str, str]) -> dict[str, str]:
    return {name: variables[name] for name in _NEEDED.split() if name in variables}


def remember(home: Home) -> None:
    (home.root / _FILE).write_text(json.dumps(_needed(dict(os.environ))), "ascii")


def restore(home: Home) -> None:
    """Give this process those that it lacks."""
    sources, above = [], []
    with tolerate(_log, "see the processes above this one", psutil.Error):
        above = psutil.Process().parents()
    for process in above:
        with tolerate(_log, "see the variables of a process above this one", psutil.Error, OSError):
            sources.append(_needed(process.environ()))
    with tolerate(_log, "read the variables that setup saw", OSError, ValueError):
        sources.append(_needed(json.loads((home.root / _FILE).read_text("ascii"))))
    for source in sources:
        os.environ.update(source | _needed(dict(os.environ)))
