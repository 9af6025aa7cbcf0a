"""Finds the user's Mesen and BizHawk."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from emulua import roms
from emulua.errors import EmuluaError
from emulua.paths import Home

NAMES = {"mesen": ("Mesen", "mesen", "mesen2", "MesenCE"), "bizhawk": ("EmuHawk", "EmuHawkMono.sh")}
_APPLICATIONS = ("/Applications", "~/Applications") if sys.platform == "darwin" else ()


def is_named(kind: str, name: str) -> bool:
    return name.lower().removesuffix(".exe") in map(str.lower, NAMES[kind])


def is_script(program: Path) -> bool:
    with program.open("rb") as file:
        return file.read(2) == b"#!" or program.suffix.lower() in (".bat", ".cmd")


def _inside(kind: str, path: Path) -> Path:
    """People name a macOS bundle, or the folder that they have unpacked. Off Windows, a script starts an .exe."""
    folders = [path / "Contents/MacOS", path] if path.is_dir() else []
    if path.suffix.lower() == ".exe" and sys.platform != "win32":
        folders = [path.parent]
    names = [name + ".exe" * (sys.platform == "win32") for name in NAMES[kind]]
    return next((folder / name for folder in folders for name in names if (folder / name).is_file()), path)


def _remembered(home: Home, kind: str) -> Path:
    return home.root / f"{kind}-path.txt"


def remember(home: Home, kind: str, program: Path) -> None:
    """MCP clients strip most variables from a server's environment, so a file keeps the path."""
    found = _inside(kind, program)
    if not found.is_file():
        raise EmuluaError(f"{program} holds no program named {NAMES[kind][0]}")
    if roms.is_known(found) or not os.access(found, os.X_OK):
        raise EmuluaError(f"{found} is not a program that can be run")
    _remembered(home, kind).write_text(str(program.absolute()), "utf-8")


def find(home: Home, kind: str) -> Path | None:
    file = _remembered(home, kind)
    named = os.environ.get(f"EMULUA_{kind.upper()}") or (file.read_text("utf-8") if file.exists() else None)
    bundles = (os.path.expanduser(f"{folder}/{name}.app") for folder in _APPLICATIONS for name in NAMES[kind])
    found = named or next(filter(None, [*map(shutil.which, NAMES[kind]), *filter(os.path.isdir, bundles)]), None)
    return _inside(kind, Path(found).absolute()) if found else None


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
