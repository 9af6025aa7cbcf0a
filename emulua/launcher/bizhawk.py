"""Starts the user's EmuHawk with the bridge loaded, and their settings and saves untouched."""

import filecmp
import json
import re
import shutil
import time
from pathlib import Path
from typing import Any

from emulua.errors import EmuluaError
from emulua.launcher import programs
from emulua.launcher.descriptor import Descriptor, Launch, require_display
from emulua.paths import Home

_GLOBAL, _BASE, _SAVES = "Global_NULL", "Base", "Save RAM"
# The folders of the systems that emulua knows ROMs of, for settings that EmuHawk has not filled in yet.
_DEFAULT_BASES = {
    "NES": "NES",
    "SNES": "SNES",
    "GB_GBC_SGB": "Gameboy",
    "GBA": "GBA",
    "SMS": "SMS",
    "GG": "Game Gear",
    "SG": "SG-1000",
    "GEN": "Genesis",
    "PCE_PCECD_SGX_SGXCD": "PC Engine",
    "WSWAN": "WonderSwan",
}
# Each of these would otherwise show a dialog, keep the game from running, or touch the person's states.
_SETTINGS: dict[str, Any] = dict.fromkeys(
    ("RunInBackground", "SkipOutdatedOsCheck", "SkipSuperuserPrivsCheck"), True
) | dict.fromkeys(
    ("SingleInstanceMode", "StartPaused", "UpdateAutoCheckEnabled", "AutoLoadLastSaveSlot", "AutoSaveLastSaveSlot"),
    False,
)
# Among the library's strings, `VersionInfo.MainVersion` stands just before the date of its release.
_VERSION = re.compile(rb"((?:\d\0)+(?:\.\0(?:\d\0)+)+)\0.[A-Z]\0(?:[a-z]\0){2,8} \0\d\0", re.DOTALL)


def _version(program: Path) -> str | None:
    library = program.with_name("dll") / "BizHawk.Common.dll"
    found = _VERSION.search(library.read_bytes()) if library.is_file() else None
    return found[1].decode("utf-16-le") if found else None


def _check(home: Home, rom: Path, window: bool) -> None:
    program = programs.require(home, "bizhawk")
    require_display("BizHawk")
    if not (program.with_name("config.ini").exists() or _version(program)):
        raise EmuluaError("BizHawk has no config.ini yet, and would stop at a dialog; start and close it by hand once")


def _resolve(path: str, base: Path, program: Path) -> Path:
    """As config/PathEntryCollectionExtensions.cs does."""
    return base / path.replace("\\", "/").replace("%exe%", str(program.parent))


def _bring_in(persons: Path, own: Path) -> None:
    """EmuHawk names a save after its own name for the game, so each that the person has written since comes along."""
    for save in persons.glob("*.SaveRAM"):
        kept = own / save.name
        if kept.exists():
            if kept.stat().st_mtime >= save.stat().st_mtime or filecmp.cmp(save, kept, shallow=False):
                continue
            kept.rename(kept.with_suffix(f".{time.strftime('%Y%m%d-%H%M%S')}.replaced"))
        own.mkdir(parents=True, exist_ok=True)
        shutil.copy2(save, kept)


def _command(launch: Launch) -> list[str]:
    """EmuHawk rewrites its settings when it closes, so it gets a copy. A throw-away one starts with no saves."""
    program, folder = programs.require(launch.home, "bizhawk"), launch.folder
    saves = None if launch.private else launch.home.launched_saves / "bizhawk"
    settings = programs.read_settings(program.with_name("config.ini")) | _SETTINGS
    if version := _version(program):  # A release stops at a dialog if its settings are from any other.
        settings["LastWrittenFrom"] = version
    (settings.get("CustomToolSettings") or {}).pop("BizHawk.Client.EmuHawk.LuaConsole", None)  # It may disable scripts.
    (settings.get("RecentMovies") or {})["AutoLoad"] = False
    entries = settings.setdefault("PathEntries", {})
    paths = {(entry["System"], entry["Type"]): entry["Path"] for entry in entries.get("Paths", [])}
    root = _resolve(paths.get((_GLOBAL, _BASE), "."), program.parent, program)
    for system in {*_DEFAULT_BASES, *(system for system, kind in paths if kind == _SAVES)}:
        own = (saves or folder) / system
        if saves:
            base = _resolve(paths.get((system, _BASE), _DEFAULT_BASES.get(system, ".")), root, program)
            _bring_in(_resolve(paths.get((system, _SAVES), "SaveRAM"), base, program), own)
        paths[system, _SAVES] = str(own)
    entries["Paths"] = [{"System": system, "Type": kind, "Path": path} for (system, kind), path in paths.items()]
    copy = folder / "config.ini"
    copy.write_text(json.dumps(settings), "utf-8")
    return [str(program), f"--config={copy}", f"--lua={launch.bridge('bizhawk')}", str(launch.rom)]


DESCRIPTOR = Descriptor(
    "bizhawk",
    _check,
    _command,
    grace=5,
    throwaway_grace=5,
    clock_advice='switch off "RTC Use Real Time" under GBA > Settings',
)
