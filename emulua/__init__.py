"""Run Lua inside a game emulator. See `connect`, `launch` and `attach`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from emulua.errors import EmuluaError, NoEmulatorError

if TYPE_CHECKING:
    from emulua.api import Emulator, attach, connect, launch
    from emulua.result import Opaque, Result, SnippetError

__version__ = "0.1.0"
__all__ = [
    "Emulator",
    "EmuluaError",
    "NoEmulatorError",
    "Opaque",
    "Result",
    "SnippetError",
    "attach",
    "connect",
    "launch",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `emulua --help` and pytest's start-up do not pay for pydantic.
    if name not in __all__:
        raise AttributeError(f"module 'emulua' has no attribute {name!r}")
    module = "emulua.result" if name in ("Opaque", "Result", "SnippetError") else "emulua.api"
    return getattr(import_module(module), name)
