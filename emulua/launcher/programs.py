"""Finds the user's Mesen and BizHawk, and starts them with the bridge loaded and their settings untouched."""

import json
import os
import shutil
from pathlib import Path

import psutil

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


def command(home: Home, kind: str, rom: Path, prefix: str) -> list[str]:
    program = find(home, kind)
    if not program or not program.is_file():
        where = f"is not at {program}" if program else "was not found"
        raise EmuluaError(f"{kind} {where}; tell emulua where it is, once: emulua setup --{kind} PATH")
    bridge = home.bridges / f"{kind}.lua"
    return _mesen(program, rom, bridge) if kind == "mesen" else _bizhawk(program, rom, bridge, prefix)


def _mesen(program: Path, rom: Path, bridge: Path) -> list[str]:
    # Mesen reads its single-instance setting before any switch, and would pass this ROM to the open window.
    if any(process.info["name"] in ("Mesen", "Mesen.exe") for process in psutil.process_iter(["name"])):
        raise EmuluaError(
            "Mesen is already open, and starting it again would replace the game in that window; "
            "have the person load the bridge there (`emulua setup` prints the steps), or close it"
        )
    switches = ["debug.scriptWindow.allowIoOsAccess", "debug.scriptWindow.allowNetworkAccess"]
    switches += [f"{system}.disableFrameSkipping" for system in ("snes", "gba", "pcEngine")]
    return [
        str(program),
        "--doNotSaveSettings",
        *(f"--{name}=true" for name in switches),
        str(rom),
        str(bridge),
    ]


def _bizhawk(program: Path, rom: Path, bridge: Path, prefix: str) -> list[str]:
    """EmuHawk rewrites its settings when it closes, so it gets a copy."""
    own = program.with_name("config.ini")
    try:
        settings = json.loads(own.read_text("utf-8-sig")) if own.exists() else {}
    except ValueError as error:
        raise EmuluaError(f"BizHawk's settings in {own} are damaged: {error}") from error
    copy = Path(f"{prefix}.config")
    copy.write_text(json.dumps(settings | {"SingleInstanceMode": False, "StartPaused": False}), "utf-8")
    return [str(program), f"--config={copy}", f"--lua={bridge}", str(rom)]
