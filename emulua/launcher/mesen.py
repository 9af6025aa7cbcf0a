"""Starts the user's Mesen with the bridge loaded, and their settings and saves untouched."""

import os
import sys
from pathlib import Path
from typing import Any

import platformdirs

from emulua import processes
from emulua.errors import EmuluaError
from emulua.launcher import programs, saves
from emulua.launcher.descriptor import Descriptor, Launch, require_display
from emulua.paths import Home

_CANNOT_RUN = (".md", ".gen", ".a26")
# Without these, its window stops at a prompt, and its test runner fails or runs the game wrongly (FirmwareHelper.h).
_FIRMWARE = {".gba": ("gba_bios.bin",), ".fds": ("disksys.rom", "FdsBios.bin")}
_ON = """debug.scriptWindow.allowIoOsAccess debug.scriptWindow.allowNetworkAccess
    debug.scriptWindow.autoStartScriptOnLoad debug.scriptWindow.autoRestartScriptAfterPowerCycle
    snes.disableFrameSkipping gba.disableFrameSkipping pcEngine.disableFrameSkipping"""
_OFF = """preferences.pauseWhenInBackground preferences.pauseWhenInMenusAndConfig preferences.confirmExitResetPower
    preferences.automaticallyCheckForUpdates preferences.enableAutoSaveState"""
# The test runner ends after so many seconds, and counts their thousandths in 32 bits.
_RUNNER = ["--testRunner", "--timeout=2147483", "--preferences.enableRewind=false"]


def home_of(program: Path) -> Path | None:
    """The first of these that has its settings (UI/Config/ConfigManager.cs). On macOS, .NET 6 has the last."""
    base = platformdirs.user_documents_path() if sys.platform == "win32" else platformdirs.user_config_path()
    homes = [program.resolve().parent, base / "MesenCE", base / "Mesen2"]
    homes += [Path.home() / ".config/Mesen2"] * (sys.platform == "darwin")
    return next((home for home in homes if (home / "settings.json").exists()), None)


def _preferences(home: Path | None) -> dict[str, Any]:
    return dict(programs.read_settings(home / "settings.json").get("Preferences", {})) if home else {}


def _persons_save(home: Path | None, name: str) -> Path | None:
    if not home:
        return None
    preferences = _preferences(home)
    moved = preferences.get("OverrideSaveDataFolder") and preferences.get("SaveDataFolder")
    files = (Path(moved or home / "Saves", name).with_suffix(suffix) for suffix in (".sav", ".srm"))
    return max(filter(os.path.exists, files), key=os.path.getmtime, default=None)


def _has_window_open() -> bool:
    named = (process.pid for process in processes.named("mesen") if programs.is_named("mesen", process.info["name"]))
    return any(
        "--testRunner" not in (processes.command_of(pid) or ()) and processes.process_lives(pid) for pid in named
    )


def _check(home: Home, rom: Path, window: bool) -> None:
    if rom.suffix.lower() in _CANNOT_RUN:
        raise EmuluaError(f"Mesen has no core for {rom.suffix} files")
    program = programs.require(home, "mesen")
    own = home_of(program)
    if not own and not programs.is_script(program):  # A script may start one that keeps its settings anywhere.
        raise EmuluaError("Mesen has no settings yet, and would show its set-up wizard; start it by hand once")
    firmware = _FIRMWARE.get(rom.suffix.lower())
    if own and firmware and not any((own / "Firmware" / name).exists() for name in firmware):
        raise EmuluaError(f"Mesen needs {firmware[0]} for {rom.suffix} files, in {own / 'Firmware'}")
    if not window:
        return
    require_display("Mesen")
    # It reads this setting before any switch, and would pass the ROM to the open window.
    if _preferences(own).get("SingleInstance", True) and _has_window_open():
        raise EmuluaError(
            "Mesen is already open, and another window would replace the game in that one; load the bridge there "
            "(`emulua setup` prints the steps), close it, or launch without a window"
        )


def _copy_name(launch: Launch) -> str:
    """No switch moves Mesen's folder of saves, where it names each after the ROM. The bridge hides the mark."""
    name, mark = Path(launch.name), launch.folder.name if launch.private else saves.mark(launch.source)
    return f"{name.stem} [emulua {mark}]{name.suffix}"


def _command(launch: Launch) -> list[str]:
    program = programs.require(launch.home, "mesen")
    launch.start_from_save("mesen", _persons_save(home_of(program), launch.name), launch.file("resume"))
    if launch.rom == launch.source:  # For a disc, Mesen opens the person's save itself.
        launch.file("resume").unlink(missing_ok=True)
    launch.variables["WINDOWLESS"] = int(not launch.window)
    switches = [*(f"--{name}=true" for name in _ON.split()), *(f"--{name}=false" for name in _OFF.split())]
    switches += [] if launch.window else _RUNNER
    return [str(program), "--doNotSaveSettings", *switches, str(launch.rom), str(launch.bridge("mesen"))]


DESCRIPTOR = Descriptor("mesen", _check, _command, grace=1, throwaway_grace=0.01, copy_name=_copy_name)
