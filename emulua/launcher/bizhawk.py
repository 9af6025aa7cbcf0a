"""Starts the user's EmuHawk with the bridge loaded, and their settings and saves untouched."""

import filecmp
import json
import shutil
import time
from pathlib import Path

from emulua.launcher.programs import read_settings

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


def command(program: Path, rom: Path, bridge: Path, folder: Path, saves: Path | None) -> list[str]:
    """EmuHawk rewrites its settings when it closes, so it gets a copy in `folder`. Without a folder for `saves`,
    it starts with none, and they end with it."""
    settings = read_settings(program.with_name("config.ini"))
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
    copy.write_text(json.dumps(settings | {"SingleInstanceMode": False, "StartPaused": False}), "utf-8")
    return [str(program), f"--config={copy}", f"--lua={bridge}", str(rom)]
