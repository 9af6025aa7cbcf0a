"""Finds the user's Mesen and BizHawk."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from emulua.errors import EmuluaError
from emulua.paths import Home

NAMES = {"mesen": ("Mesen", "mesen"), "bizhawk": ("EmuHawk", "EmuHawkMono.sh")}


def _remembered(home: Home, kind: str) -> Path:
    return home.root / f"{kind}-path.txt"


def remember(home: Home, kind: str, program: Path) -> None:
    """MCP clients strip most variables from a server's environment, so a file keeps the path."""
    _remembered(home, kind).write_text(str(program.absolute()), "utf-8")


def find(home: Home, kind: str) -> Path | None:
    file = _remembered(home, kind)
    named = os.environ.get(f"EMULUA_{kind.upper()}") or (file.read_text("utf-8") if file.exists() else None)
    found = named or next(filter(None, map(shutil.which, NAMES[kind])), None)
    return Path(found).absolute() if found else None


def require(home: Home, kind: str) -> Path:
    program = find(home, kind)
    if not program or not program.is_file():
        where = f"is not at {program}" if program else "was not found"
        raise EmuluaError(f"{kind} {where}; tell emulua where it is, once: emulua setup --{kind} PATH")
    return program


def read_settings(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text("utf-8-sig"))) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise EmuluaError(f"the emulator's settings in {path} are damaged: {error}") from error
