"""What Python knows of each console: a folder with its `video`, its `cheats` and its ROM's `header`."""

import importlib
import importlib.util
from types import ModuleType


def find(system: str, name: str) -> ModuleType | None:
    package = f"{__name__}.{system.lower()}"
    known = system.isalnum() and importlib.util.find_spec(package) and importlib.util.find_spec(f"{package}.{name}")
    return importlib.import_module(f"{package}.{name}") if known else None


def part(system: str, name: str) -> ModuleType:
    if module := find(system, name):
        return module
    raise ValueError(f"emulua knows the {name} of the NES, SNES, Game Boy and GBA, and not of the {system}")
